"""The Audit log page: who changed what."""

from functools import partial

from fastapi import APIRouter, Response

from common.store.audit import recent_changes, recorded_actions
from services.console.fields import Id
from services.console.guards import Viewer
from services.console.visit import Visit

router = APIRouter()

PAGE_CHANGES = 50
# A detail's value is worded as on the page that it comes from.
_VALUE_WORDS = {
    "role": "shell.",
    "ruling": "versions.ruling_",
    "split": "data.origin_",
    "judged_rightly": "audit.judged_",
}


@router.get("/audit")
def show(visit: Viewer, action: str = "", before: Id | None = None) -> Response:
    with visit.engine.connect() as db:
        found, actions = recent_changes(db, PAGE_CHANGES + 1, before, action), recorded_actions(db)
    return visit.render(
        "audit/page.html",
        changes=found[:PAGE_CHANGES],
        has_more=len(found) > PAGE_CHANGES,
        action=action,
        before=before,
        actions=actions,
        action_name=partial(_action_name, visit),
        detail=partial(_detail, visit),
    )


def _action_name(visit: Visit, action: str) -> str:
    return visit.say_or(f"audit.action_{action.replace('.', '_')}", action)


def _detail(visit: Visit, name: str, value: object) -> str:
    if isinstance(value, dict):
        value = [f"{key} {count}" for key, count in value.items()]
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    if name in ("label", "served"):
        return visit.label_name(text)
    return visit.say_or(_VALUE_WORDS[name] + text, text) if name in _VALUE_WORDS else text
