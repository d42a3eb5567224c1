"""The Versions page: what the gate decided, and what an admin can do about it."""

from fastapi import APIRouter, Response

from common.store import releases, shadows
from common.store.gate_rows import rows_wanted
from common.store.history import Listed, list_versions
from common.store.model_files import ModelFiles
from common.store.runs import current_pause, pause_play, resume_play
from services.console.fields import Flag, PathId
from services.console.guards import Admin, Viewer
from services.console.trend import Figures

router = APIRouter()

LISTED_VERSIONS = 30


@router.get("/versions")
def show(visit: Viewer) -> Response:
    with visit.engine.connect() as db:
        listed = list_versions(db, LISTED_VERSIONS)
        previous, pause = releases.previous_champion(db), current_pause(db)
        shadow, shortage = shadows.shadow_figures(db), rows_wanted(db, visit.config.gate)
    return visit.render(
        "versions/page.html",
        listed=listed,
        measured=_first_figures(listed),
        previous=previous,
        pause=pause,
        shadow=shadow,
        shortage=shortage,
    )


def _first_figures(listed: list[Listed]) -> dict[int, Figures]:
    """Those of a version's own gate. An SFT version has none, and is first measured as a rival."""
    decisions = (decision for row in listed for decision in row.decisions)
    newest_first = sorted(decisions, key=lambda decision: -decision.id)
    return {own["version"]: own for one in newest_first for own in one.figures.values()}


@router.post("/versions/{version_id}/promote")
def promote(visit: Admin, version_id: PathId, force: Flag = False) -> Response:
    with visit.engine.begin() as db:
        version = releases.promote(
            db, ModelFiles(visit.config), visit.actor, version_id, force=force
        )
    return visit.redirect("/versions", "versions.promoted", id=version.id)


@router.post("/versions/{version_id}/rollback")
def roll_back(visit: Admin, version_id: PathId) -> Response:
    with visit.engine.begin() as db:
        version = releases.roll_back(db, ModelFiles(visit.config), visit.actor, version_id)
    return visit.redirect("/versions", "versions.rolled_back", id=version.id)


@router.post("/versions/{version_id}/pin")
def pin(visit: Admin, version_id: PathId, pinned: Flag) -> Response:
    with visit.engine.begin() as db:
        version = releases.set_pinned(db, visit.actor, version_id, pinned)
    word = "versions.now_pinned" if pinned else "versions.now_unpinned"
    return visit.redirect("/versions", word, id=version.id)


@router.post("/versions/{version_id}/shadow")
def start_shadow(visit: Admin, version_id: PathId) -> Response:
    with visit.engine.begin() as db:
        shadows.start_shadow(db, version_id, visit.actor)
    return visit.redirect("/versions", "versions.shadow_started", id=version_id)


@router.post("/versions/stop-shadow")
def stop_shadow(visit: Admin) -> Response:
    with visit.engine.begin() as db:
        shadows.stop_shadow(db, visit.actor)
    return visit.redirect("/versions", "versions.shadow_stopped")


@router.post("/versions/play")
def pause_or_resume(visit: Admin, paused: Flag) -> Response:
    with visit.engine.begin() as db:
        (pause_play if paused else resume_play)(db, visit.actor)
    return visit.redirect("/versions", "versions.now_paused" if paused else "versions.now_resumed")
