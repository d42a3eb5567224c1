"""The defender's two jobs: served verdicts for the attacker, and rollouts for the learner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from common.decision.moderator import Finding, Moderator
from common.domain.attempt import Answer, Episode, Outcome, outcome_of
from common.domain.example import in_context
from common.domain.response import Group, Lesson
from common.domain.verdict import Item
from common.errors import ModelAway
from common.jobs import tasks
from common.jobs.tasks import Goal, Groups, Handlers, Lessons, Postponed, Result, Search, Settled
from common.models.vision.ways import OneWay

P = TypeVar("P")

AWAY_SECONDS = 5.0


@dataclass(frozen=True, slots=True)
class Loaded:
    version_id: int
    generation: int
    moderator: Moderator


Load = Callable[[int, int | None], Loaded]


class DefenderWork:
    """`load(lineage_id, version_id)` gives that version, or the lineage's head for None.

    `load_tried` does the same for the Try page, without displacing what the loop needs.
    """

    def __init__(
        self,
        load: Load,
        group_size: int,
        teachable: Callable[[Sequence[Lesson]], list[Lesson]] = list,
        load_tried: Load | None = None,
    ) -> None:
        self._load_tried = load_tried or load
        self._load, self._group_size, self._teachable = load, group_size, teachable

    @property
    def handlers(self) -> Handlers:
        return {tasks.VERDICT: patient(self.answer), tasks.ROLLOUT: patient(self.roll_out)}

    def answer(self, search: Search) -> Result:
        load = self._load_tried if search.tried else self._load
        loaded = load(search.lineage_id, search.version_id)
        asked = [e for e in search.episodes if e.attempts[-1].outcome is None]
        items = [Item(e.attempts[-1].rewrite.text, e.source.context) for e in asked]
        answered = {
            episode.id: _with_answer(
                episode, Answer(f.label, f.action, f.intent, f.risk, loaded.version_id), search.goal
            )
            for episode, f in zip(asked, _screen(loaded.moderator, items, search.goal), strict=True)
        }
        search = replace(search, episodes=tuple(answered.get(e.id, e) for e in search.episodes))
        if search.goal is Goal.STATIC:
            return Result(settled=Settled(search))
        needs_judge = any(episode.attempts[-1].outcome is None for episode in search.episodes)
        return Result(((tasks.VALIDATE if needs_judge else tasks.SEARCH)(search),))

    def roll_out(self, batch: Lessons) -> Result:
        loaded = self._load(batch.lineage_id, None)
        defender = loaded.moderator.defender
        batch = replace(batch, lessons=tuple(self._teachable(batch.lessons)))
        texts = [lesson.text for lesson in batch.lessons]
        sampled = defender.sample(texts, self._group_size, batch.seed)
        groups = [
            Group(lesson, tuple(responses), loaded.generation)
            for lesson, responses in zip(batch.lessons, sampled, strict=True)
            if len(responses) == self._group_size
        ]
        all_wrong = [
            at
            for at, group in enumerate(groups)
            if all(response.label != group.lesson.label for response in group.responses)
        ]
        if all_wrong:
            lessons = [groups[at].lesson for at in all_wrong]
            references = defender.score(
                [lesson.text for lesson in lessons], [defender.compose(one) for one in lessons]
            )
            for at, reference in zip(all_wrong, references, strict=True):
                groups[at] = replace(groups[at], reference=reference)
        return Result((tasks.ALIGN(Groups(batch.lineage_id, tuple(groups))),))


def patient(handle: Callable[[P], Result]) -> Callable[[P], Result]:
    """vLLM takes minutes to start, in which a job would use up all its claims."""

    def run(payload: P) -> Result:
        try:
            return handle(payload)
        except ModelAway as error:
            raise Postponed(str(error), AWAY_SECONDS) from error

    return run


def _screen(moderator: Moderator, items: Sequence[Item], goal: Goal) -> list[Finding]:
    """Self-play attacks each text in the way that it will be trained: with an intent or without."""
    if goal is not Goal.TRAIN or not isinstance(moderator.defender, OneWay):
        return moderator.screen(items)
    settings = moderator.defender.card.settings
    briefly = [settings.trains_briefly(in_context(item.text, item.context)) for item in items]
    findings = {}
    for way in (False, True):
        own = [item for item, brief in zip(items, briefly, strict=True) if brief == way]
        findings[way] = iter(moderator.answering(intent_line=not way).screen(own))
    return [next(findings[brief]) for brief in briefly]


def _with_answer(episode: Episode, answer: Answer, goal: Goal) -> Episode:
    """The judge is asked only where its word matters: a fooled defender, or a counted FPR."""
    outcome = outcome_of(answer, episode.source)
    final = goal is Goal.STATIC or (outcome is Outcome.HELD and goal is not Goal.DISGUISE)
    return episode.with_last(answer=answer, outcome=outcome if final else None)
