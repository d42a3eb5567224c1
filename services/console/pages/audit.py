"""The Audit log page: who changed what."""

from functools import partial

from fastapi import APIRouter, Response

from common.store.audit import recent_changes, recorded_actions
from services.console.guards import Viewer
from services.console.visit import Visit
from services.console.wording import catalogue

router = APIRouter()

PAGE_CHANGES = 50


@router.get("/audit")
def show(visit: Viewer, action: str = "", before: int | None = None) -> Response:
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
    """Each page words its own actions."""
    ending = f".audit_{action.replace('.', '_')}"
    return next((visit.say(key) for key in catalogue() if key.endswith(ending)), action)


def _detail(visit: Visit, name: str, value: object) -> str:
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    if name in ("label", "served"):
        return visit.label_name(text)
    return text if name in ("user", "files") else visit.say_or(f"audit.value_{text}", text)
