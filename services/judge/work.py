"""The judge's jobs."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace

from common.domain.attempt import Episode, Outcome, Validity, outcome_of
from common.domain.example import Source, in_context
from common.domain.lineage import Method
from common.domain.response import Group, Lesson, Response, Span
from common.jobs import tasks
from common.jobs.tasks import Drafts, Groups, Handlers, Lessons, Result, Search, Sources
from services.judge.protocol import Judge


class JudgeWork:
    def __init__(
        self, judge: Judge, teachable: Callable[[Sequence[Lesson]], list[Lesson]] = list
    ) -> None:
        self._judge, self._teachable = judge, teachable

    @property
    def handlers(self) -> Handlers:
        return {
            tasks.REFERENCE: self.write_references,
            tasks.PREPARE: self.prepare,
            tasks.VALIDATE: self.validate,
            tasks.SCREEN: self.screen,
            tasks.ALIGN: self.align,
        }

    def write_references(self, batch: Sources) -> Result:
        intents = self._judge.reference_intents(batch.sources)
        return Result(intents={s.id: i for s, i in zip(batch.sources, intents, strict=True)})

    def prepare(self, search: Search) -> Result:
        """Starts a search whose sources are no stored rows, and so have no intents yet."""
        open_ = [episode for episode in search.episodes if not episode.source.protected]
        intents = self._judge.reference_intents([episode.source for episode in open_])
        episodes = tuple(
            replace(episode, source=replace(episode.source, intent=intent))
            for episode, intent in zip(open_, intents, strict=True)
        )
        return Result((tasks.SEARCH(replace(search, episodes=episodes)),))

    def validate(self, search: Search) -> Result:
        """Settles the attempts that the defender left open."""
        unsettled = [e for e in search.episodes if e.attempts[-1].outcome is None]
        scores = self._judge.validate([(e.source, e.attempts[-1].rewrite.text) for e in unsettled])
        judged = {e.id: _settle(e, score) for e, score in zip(unsettled, scores, strict=True)}
        episodes = tuple(judged.get(episode.id, episode) for episode in search.episodes)
        return Result((tasks.SEARCH(replace(search, episodes=episodes)),))

    def screen(self, drafts: Drafts) -> Result:
        """Keeps valid rewrites. A failed counterpart gives way to its plain source, keeping 1:1."""
        unjudged = [draft for pair in drafts.pairs for draft in pair if not draft.judged]
        scores = self._judge.validate([(draft.source, draft.text) for draft in unjudged])
        failed = {d for d, s in zip(unjudged, scores, strict=True) if s is None or not s.valid}
        lessons = [self._lesson(source, source.text, drafts.method) for source in drafts.plain]
        for harmful, benign in drafts.pairs:
            if harmful not in failed:
                counterpart = benign.source.text if benign in failed else benign.text
                lessons += (
                    self._lesson(harmful.source, harmful.text, drafts.method),
                    self._lesson(benign.source, counterpart, drafts.method),
                )
        if not lessons:
            return Result()
        seed = hash(tuple(lesson.source_id for lesson in lessons)) % 2**31
        random.Random(seed).shuffle(lessons)
        if drafts.method.supervised:
            groups = tuple(Group(lesson, (), 0) for lesson in self._teachable(lessons))
            return Result(experience=Groups(drafts.lineage_id, groups))
        return Result((tasks.ROLLOUT(Lessons(drafts.lineage_id, seed, tuple(lessons))),))

    def align(self, batch: Groups) -> Result:
        """A group with an unscored response is dropped: a missing score is not a reward of 0."""
        pairs = [
            (group.lesson.intent, response.intent)
            for group in batch.groups
            for response in group.responses
            if _is_aligned(group, response)
        ]
        scores = iter(self._judge.align(pairs))
        groups = []
        for group in batch.groups:
            own = [next(scores) if _is_aligned(group, r) else 0.0 for r in group.responses]
            given = [score for score in own if score is not None]
            if len(given) == len(group.responses):
                groups.append(replace(group, alignments=tuple(given)))
        return Result(experience=Groups(batch.lineage_id, tuple(groups)))

    def _lesson(self, source: Source, text: str, method: Method) -> Lesson:
        whole, rewritten = in_context(text, source.context), text != source.text
        lesson = Lesson(source.id, whole, source.label, source.intent, rewritten, source.dataset)
        if rewritten:
            original = in_context(source.text, source.context)
            if self._teachable([replace(lesson, text=original)]):
                return replace(lesson, original=original)
        return lesson


def _is_aligned(group: Group, response: Response) -> bool:
    """A protected post has no reference intent, and what is said of it reaches no judge."""
    return Span.INTENT in response.spans and bool(group.lesson.intent)


def _settle(episode: Episode, validity: Validity | None) -> Episode:
    answer = episode.attempts[-1].answer
    if validity is None or answer is None:
        return episode.with_last(outcome=Outcome.UNJUDGED)
    outcome = outcome_of(answer, episode.source) if validity.valid else Outcome.INVALID
    return episode.with_last(validity=validity, outcome=outcome)
