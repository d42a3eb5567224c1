"""The Attacks page: training's episodes, and reviewers' marks on the judge."""

import re
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Path, Query, Response
from pydantic import BaseModel, Field

from common.domain.attempt import Outcome
from common.domain.strategies import FAMILIES, STRATEGY_IDS
from common.domain.verdict import Evidence
from common.store.episodes import PAGE_EPISODES, Filters, load_episodes, search_episodes
from common.store.judge_marks import mark_judge, marked_agreement
from services.console.fields import Id, PathId
from services.console.guards import Reviewer, Viewer
from services.console.visit import Refusal, Visit

router = APIRouter()

MAX_SEARCH_CHARS = 100
_NO_NUL = r"^[^\x00]*$"
_MARKS = {"right": True, "wrong": False, "none": None}


class Search(BaseModel):
    """As the form sends it, with an empty string for any."""

    text: str = Field("", max_length=MAX_SEARCH_CHARS, pattern=_NO_NUL)
    label: str = Field("", max_length=MAX_SEARCH_CHARS, pattern=_NO_NUL)
    strategy: str = Field("", pattern=f"^({'|'.join([*FAMILIES, *STRATEGY_IDS])})?$")
    outcome: Outcome | Literal[""] = ""
    version: str = Field("", pattern=r"^[0-9]{0,18}$")
    before: Id | None = None

    @property
    def filters(self) -> Filters:
        version_id = int(self.version) if self.version else None
        return Filters(self.text.strip(), self.label, self.strategy, str(self.outcome), version_id)

    def spans(self, text: str) -> list[Evidence]:
        """Where the text that was asked for stands in this one."""
        wanted = re.escape(self.text.strip())
        found = re.finditer(wanted, text, re.IGNORECASE) if wanted else ()
        return [Evidence(match.start(), match.end(), match[0], "") for match in found]

    def url(self, before: int | None) -> str:
        given = self.model_dump(mode="json") | {"before": before}
        return "/attacks?" + urlencode({name: value for name, value in given.items() if value})


@router.get("/attacks")
def show(visit: Viewer, search: Annotated[Search, Query()]) -> Response:
    with visit.engine.connect() as db:
        found = search_episodes(db, search.filters, search.before)
    return _page(
        visit,
        "attacks/page.html",
        search=search,
        filtered=search.filters != Filters(),
        found=found,
        families=FAMILIES,
        outcomes=list(Outcome),
        page_episodes=PAGE_EPISODES,
        most_chars=MAX_SEARCH_CHARS,
    )


@router.get("/attacks/{episode_id}")
def show_episode(visit: Viewer, episode_id: PathId) -> Response:
    with visit.engine.connect() as db:
        if not (found := load_episodes(db, [episode_id])):
            raise Refusal(404, "shell.not_found")
    return _page(visit, "attacks/episode.html", stored=found[0], search=Search())


@router.post("/attacks/{episode_id}/{number}/mark")
def mark(
    visit: Reviewer,
    episode_id: PathId,
    number: Annotated[int, Path(ge=1, lt=2**15)],
    judge: Annotated[Literal["right", "wrong", "none"], Form()],
) -> Response:
    with visit.engine.begin() as db:
        mark_judge(db, episode_id, number, visit.actor, _MARKS[judge])
    return visit.redirect(f"/attacks/{episode_id}#mark-{episode_id}-{number}")


def _page(visit: Visit, template: str, **context: object) -> Response:
    with visit.engine.connect() as db:
        judges = marked_agreement(db)
    return visit.render(template, 200, judges=judges, **context)
