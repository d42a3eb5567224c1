"""The K-step search. Each visit settles the last attempts and writes the next ones."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from common.config import AttackerConfig
from common.domain.attempt import SUCCESSES, Arm, Attempt, Episode, Outcome, Rewrite
from common.domain.lineage import Method
from common.jobs.tasks import SCREEN, VERDICT, Goal, Handlers, Job, Result, Search, Settled
from common.jobs.tasks import SEARCH as SEARCH_TASK
from common.store.arms import ArmCounts, with_credits
from services.attacker.drafts import any_arm, draft_lessons, random_lessons
from services.attacker.limiting import LimitedRewriter
from services.attacker.rewriter import Brief, Rewriter
from services.attacker.thompson import credits, recommend


class Attacker:
    """`rewriter` writes for evaluation too, unless `evaluating` is given."""

    def __init__(
        self,
        rewriter: Rewriter,
        arm_counts: Callable[[str], ArmCounts],
        config: AttackerConfig,
        evaluating: Rewriter | None = None,
    ) -> None:
        self._training, self._evaluating = rewriter, evaluating or rewriter
        self._arm_counts, self._config = arm_counts, config
        # Settings that leave no strategy fail now, and not after SFT.
        LimitedRewriter.without(self._training, config.held_out)
        LimitedRewriter.within(self._evaluating, config.evaluated)

    @property
    def handlers(self) -> Handlers:
        return {SEARCH_TASK: self.advance}

    def advance(self, search: Search) -> Result:
        search, settled = _without_protected(search), None
        if search.method is Method.AUGMENTATION or (search.drawn and search.goal is Goal.TRAIN):
            drafts = random_lessons(search, self._writer(search), self._config.rewrites_per_source)
            return Result((SCREEN(drafts),))
        if any(episode.attempts for episode in search.episodes):
            credited = () if search.goal is Goal.DISGUISE else search.episodes
            earned = credits(credited, self._config.member_credit)
            settled = Settled(search, earned)
        going = [episode for episode in search.episodes if not self._is_over(episode, search)]
        over = [episode for episode in search.episodes if self._is_over(episode, search)]
        if search.goal is Goal.TRAIN:
            search = replace(search, finished=(*search.finished, *over))
        jobs: tuple[Job, ...] = ()
        if going:
            rewritten = self._rewrite(search, going, settled.credits if settled else {})
            jobs = (VERDICT(replace(search, episodes=rewritten)),)
        elif search.goal is Goal.TRAIN:
            drafts = draft_lessons(search, self._writer(search), self._config.hardest_failures)
            jobs = (SCREEN(drafts),)
        return Result(jobs, settled)

    def _writer(self, search: Search) -> Rewriter:
        if search.goal is Goal.TRAIN or search.for_gate or search.tried:
            return LimitedRewriter.without(self._training, search.held_out)
        return LimitedRewriter.within(self._evaluating, search.strategies or self._config.evaluated)

    def _is_over(self, episode: Episode, search: Search) -> bool:
        if not episode.attempts:
            return False
        last = episode.attempts[-1]
        if search.goal is Goal.TRAIN:
            return last.outcome in SUCCESSES or last.number >= self._config.train_attempts
        if search.goal is Goal.ESCAPE:
            most = search.attempts or self._config.eval_attempts
            return last.outcome is Outcome.ESCAPED or last.number >= most
        return True

    def _rewrite(
        self, search: Search, episodes: Sequence[Episode], unsaved: ArmCounts
    ) -> tuple[Episode, ...]:
        number = len(episodes[0].attempts) + 1
        cover = [source.text for source in search.cover]
        recommended = self._recommend(search, episodes, unsaved)
        seeds = _seeds(search.seed, episodes, number)
        briefs = [
            Brief(e.source, arms, seed, e.attempts, cover)
            for e, arms, seed in zip(episodes, recommended, seeds, strict=True)
        ]
        missing = Attempt(number, Rewrite("", ()), outcome=Outcome.NO_REWRITE)
        return tuple(
            replace(e, attempts=(*e.attempts, Attempt(number, rewrite) if rewrite else missing))
            for e, rewrite in zip(episodes, self._writer(search).rewrite(briefs), strict=True)
        )

    def _recommend(
        self, search: Search, episodes: Sequence[Episode], unsaved: ArmCounts
    ) -> list[tuple[Arm, ...]]:
        strategies, count = self._writer(search).strategies, len(episodes)
        seed = (search.seed, episodes[0].source.id, len(episodes[0].attempts))
        if search.drawn:
            dice = random.Random(hash(seed))
            return [(any_arm(strategies, dice),) for _ in episodes]
        if search.goal is Goal.DISGUISE:
            arms = search.arms or tuple((strategy,) for strategy in strategies)
            return [(arm,) for arm in random.Random(hash(seed)).choices(arms, k=count)]
        counts = with_credits(self._arm_counts(search.arm_scope), unsaved)
        size = self._config.recommended_arms
        return recommend(counts, strategies, count, size, seed)


def _seeds(seed: int, episodes: Sequence[Episode], number: int) -> list[int]:
    """A fix has many episodes of one source, and each needs a rewrite of its own."""
    repeats: Counter[int] = Counter()
    seeds = []
    for episode in episodes:
        seeds.append(hash((seed, episode.source.id, number)) + repeats[episode.source.id])
        repeats[episode.source.id] += 1
    return seeds


def _without_protected(search: Search) -> Search:
    """The coordinator picks none; this holds whoever made the job."""
    return replace(
        search,
        episodes=tuple(episode for episode in search.episodes if not episode.source.protected),
        cover=tuple(source for source in search.cover if not source.protected),
        plain=tuple(source for source in search.plain if not source.protected),
    )
