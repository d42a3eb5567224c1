"""The Health page: is it improving, and what holds the loop back?"""

from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, Response

from common.domain.decision import Decision
from common.store.history import measured_decisions
from common.store.usage import TODAY, usage_by_role
from common.store.versions import champion
from common.watching.holdups import Cause, Holdup, find_holdups
from common.watching.situation import read_situation
from services.console.charts import share_chart
from services.console.guards import Viewer
from services.console.recent_attacks import recent_attacks
from services.console.trend import measured_versions, standing_of
from services.console.visit import Visit

router = APIRouter()

CHARTED_GATES = 40
_TONES = {
    Cause.NO_REPLICA: "bad",
    Cause.HELD_UP: "bad",
    Cause.BUDGET_SPENT: "bad",
    Cause.ENDPOINT_PAUSED: "bad",
    Cause.RUN_FAILED: "bad",
    Cause.PAUSED: "warn",
    Cause.AWAITING_APPROVAL: "warn",
    Cause.PARKED_JOBS: "warn",
}


@router.get("/")
def show(visit: Viewer) -> Response:
    with visit.engine.connect() as db:
        situation, serving = read_situation(db), champion(db)
        gates = measured_decisions(db, CHARTED_GATES)
        attacks, usage = recent_attacks(db), usage_by_role(db, TODAY)
    holdup = find_holdups(situation)[0]
    return visit.render(
        "health/page.html",
        situation=situation,
        holdup=_sentence(visit, holdup),
        holdup_tone=_TONES.get(holdup.cause, "info"),
        champion=serving,
        standing=serving and standing_of(serving.id, gates),
        charts=_charts(visit, gates) if gates else None,
        attacks=attacks,
        usage=usage,
    )


def _sentence(visit: Visit, holdup: Holdup) -> str:
    service = visit.say(f"shell.service_{holdup.service}") if holdup.service else ""
    return visit.say(f"health.holdup_{holdup.cause}", service=service, **holdup.facts)


def _charts(visit: Visit, gates: Sequence[Decision]) -> dict[str, Any]:
    gated, served = zip(*measured_versions(gates), strict=True)
    lines = {
        "escapes": {"served": (served, "escape_rate"), "gated": (gated, "escape_rate")},
        "false_positives": {
            "served": (served, "plain_fpr"),
            "gated": (gated, "plain_fpr"),
            "disguised": (served, "disguised_fpr"),
        },
    }
    labels, charts = [f"v{figures['version']}" for figures in gated], {}
    for chart, own in lines.items():
        series = {
            visit.say(f"health.line_{name}"): [figures and figures[rate] for figures in points]
            for name, (points, rate) in own.items()
        }
        charts[chart] = list(series), share_chart(labels, series)
    return charts
