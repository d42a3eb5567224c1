"""The Try page: one text on two versions, and under attack. It fills in as the workers reply."""

from base64 import b64encode

from fastapi import APIRouter, Response

from common.domain.attempt import FAILURES_TO_ANSWER
from common.domain.verdict import Item
from common.jobs.tasks import service_of
from common.store.replicas import present_replicas
from common.store.tables import tries
from common.store.tries import KEPT_MINUTES, Try, erase_tries
from services.console import trying
from services.console.fields import PathId, Typed
from services.console.guards import Reviewer, Viewer
from services.console.visit import Refusal, Visit

router = APIRouter()

SHOWN_PAGES = 4


@router.get("/try")
def show(visit: Viewer) -> Response:
    return _page(visit, Item(""))


@router.post("/try")
def ask(
    visit: Reviewer, text: Typed = "", context: Typed = "", first: Typed = "", second: Typed = ""
) -> Response:
    item, chosen = Item(text, context), [first, second] if second else [first]
    try:
        with visit.engine.begin() as db:
            try_id, tickets = trying.start_try(db, visit.actor, item, chosen)
    except Refusal as refusal:  # what was typed stays in the form
        return _page(visit, item, chosen=chosen, refusal=refusal)
    visit.broker.send(tickets)
    return visit.redirect(f"/try/{try_id}")


@router.get("/try/{try_id}")
def show_try(visit: Reviewer, try_id: PathId) -> Response:
    with visit.engine.connect() as db:
        tried = trying.own_try(db, visit.actor, try_id)
    return _page(visit, tried.item, tried)


@router.post("/try/{try_id}/attack")
def attack(visit: Reviewer, try_id: PathId, label: Typed = "") -> Response:
    with visit.engine.begin() as db:
        tickets = trying.start_attack(db, visit.actor, try_id, label)
    visit.broker.send(tickets)
    return visit.redirect(f"/try/{try_id}#attack")


@router.post("/try/{try_id}/delete")
def delete(visit: Reviewer, try_id: PathId) -> Response:
    with visit.engine.begin() as db:
        erase_tries(db, tries.c.id == trying.own_try(db, visit.actor, try_id).id)
    return visit.redirect("/try", "try.deleted")


def _page(
    visit: Visit,
    item: Item,
    tried: Try | None = None,
    chosen: list[str] | None = None,
    refusal: Refusal | None = None,
) -> Response:
    with visit.engine.connect() as db:
        choices = trying.version_choices(db)
        running = {replica.service for replica in present_replicas(db)}
        labels = trying.attackable_labels(db, tried) if tried else []
    if tried:
        ids = [side.version_id for side in tried.sides]
        chosen = [next(iter(choices.roles_of(id_)), str(id_)) for id_ in ids]
    return visit.render(
        "try/page.html",
        refusal.status if refusal else 200,
        item=item,
        tried=tried,
        choices=choices,
        chosen=[*(chosen or (choices.usual if choices.roles else [""])), ""],
        refusal=refusal and visit.explain(refusal),
        absent=[service for service in _needed(tried) if service not in running],
        labels=labels,
        shielded=tried and trying.is_shielded(item),
        limits=trying,
        kept_minutes=KEPT_MINUTES,
        shown_pages=SHOWN_PAGES,
        failures_to_answer=FAILURES_TO_ANSWER,
        service_of=service_of,
        png_url=lambda png: f"data:image/png;base64,{b64encode(png).decode()}",
    )


def _needed(tried: Try | None) -> tuple[str, ...]:
    """The services without which what is waiting, or what comes next, cannot finish."""
    if tried is None:
        return ("defender",)
    if tried.label and not tried.waiting:
        return ()
    read = all(side.reading for side in tried.sides)
    return ("defender", "attacker", "judge") if read else ("defender",)
