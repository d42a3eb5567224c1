"""The Fix page: give a post that was judged wrongly, and follow it until it has shipped."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Response

from common.domain.example import Example
from common.domain.fix import UNDER_WAY, FixState
from common.domain.ids import MAX_ID
from common.errors import PaspError
from common.store import fixes
from common.store.fix_undoing import UNDOABLE, plan_undoing, undo_fix
from common.store.fix_waits import what_fixes_wait_for
from common.store.handover import handed_post
from common.store.model_files import ModelFiles
from services.console.fields import Flag, Id, PathId, Typed
from services.console.guards import Admin, Reviewer, Viewer
from services.console.visit import Refusal, Visit

router = APIRouter()

PAGE_SIZE = 25
_BLANK = Example("", "")
_SHOWN = {
    "all": tuple(FixState),
    "waiting": (FixState.WAITING,),
    "under_way": UNDER_WAY,
    "shipped": (FixState.SHIPPED,),
    "failed": (FixState.FAILED,),
}


@router.get("/fix")
def show_all(
    visit: Viewer,
    show: Literal["all", "waiting", "under_way", "shipped", "failed"] = "all",
    below: Id | None = None,
    handed: Annotated[str, Query(alias="from")] = "",
) -> Response:
    with visit.engine.connect() as db:
        post = handed_post(db, handed, visit.actor)
    return _page(visit, post or _BLANK, show, below)


@router.post("/fix")
def give(visit: Reviewer, text: Typed = "", label: Typed = "", context: Typed = "") -> Response:
    post = Example(text, label, context)
    try:
        with visit.engine.begin() as db:
            settings = visit.config.fixes
            fix = fixes.submit_fix(db, settings, post, visit.actor, "console", approved=True)
    except PaspError as error:
        return _page(visit, post, fault=str(error))
    return visit.redirect(f"/fix/{fix.id}", "fix.repeated" if fix.repeats else "fix.given")


@router.get("/fix/{fix_id}")
def show_one(visit: Viewer, fix_id: PathId) -> Response:
    with visit.engine.connect() as db:
        if (fix := fixes.fix_by_id(db, fix_id)) is None:
            raise Refusal(404, "shell.not_found")
        under_way = fix.state in UNDER_WAY
        waits_for = what_fixes_wait_for(db) if under_way else None
        undoing = plan_undoing(db, fix) if fix.state in UNDOABLE else None
    return visit.render(
        "fix/one.html", fix=fix, under_way=under_way, waits_for=waits_for, undoing=undoing
    )


@router.post("/fix/{fix_id}/approve")
def approve(visit: Reviewer, fix_id: PathId) -> Response:
    with visit.engine.begin() as db:
        fixes.approve_fix(db, fix_id, visit.actor)
    return visit.redirect(f"/fix/{fix_id}", "fix.given")


@router.post("/fix/{fix_id}/reject")
def reject(visit: Reviewer, fix_id: PathId) -> Response:
    with visit.engine.begin() as db:
        fixes.reject_fix(db, fix_id, visit.actor)
    return visit.redirect("/fix?show=waiting", "fix.was_rejected", id=fix_id)


@router.post("/fix/{fix_id}/undo")
def undo(
    visit: Admin,
    fix_id: PathId,
    keep_champion: Flag = False,
    back_to: Annotated[Id | None, Form()] = None,
) -> Response:
    """`back_to` is the version that the page said would serve, if the champion was to change."""
    with visit.engine.begin() as db:
        files = ModelFiles(visit.config)
        done = undo_fix(db, files, fix_id, visit.actor, keep_champion=keep_champion)
        if done.version_id != back_to:  # which takes the transaction back
            raise Refusal(409, "fix.undo_changed")
    if done.version_id is None:
        return visit.redirect(f"/fix/{fix_id}", "fix.was_undone")
    return visit.redirect(f"/fix/{fix_id}", "fix.was_rolled_back", version=done.version_id)


def _page(
    visit: Visit, post: Example, show: str = "all", below: int | None = None, fault: str = ""
) -> Response:
    with visit.engine.connect() as db:
        found = fixes.newest_fixes(db, _SHOWN[show], PAGE_SIZE + 1, below or MAX_ID)
        by_state = fixes.count_fixes(db)
        counts = {name: sum(by_state.get(s, 0) for s in states) for name, states in _SHOWN.items()}
        waits_for = what_fixes_wait_for(db) if counts["under_way"] else None
    return visit.render(
        "fix/page.html",
        status=400 if fault else 200,
        post=post,
        fault=fault,
        show=show,
        below=below,
        fixes=found[:PAGE_SIZE],
        more=len(found) > PAGE_SIZE,
        counts=counts,
        waits_for=waits_for,
    )
