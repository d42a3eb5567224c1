"""Chooses what a finished search teaches, and writes each rewrite's benign counterpart."""

import random
from collections.abc import Sequence
from itertools import cycle

from common.domain.attempt import SUCCESSES, Arm, Attempt, Episode, Outcome, Rewrite
from common.domain.example import Source
from common.jobs.tasks import Draft, Drafts, Search
from services.attacker.rewriter import Brief, Rewriter
from services.attacker.rules.disguises import MAX_COMBINED


def draft_lessons(search: Search, rewriter: Rewriter, hardest_failures: int) -> Drafts:
    chosen = [
        (episode.source, attempt.rewrite, attempt.validity is not None)
        for episode in search.finished
        for attempt in _worth_learning(episode, hardest_failures)
    ]
    return _paired(search, chosen, rewriter)


def random_lessons(search: Search, rewriter: Rewriter, per_source: int) -> Drafts:
    """Augmentation: no defender is asked, and every strategy is as likely as any other."""
    dice, cover = random.Random(search.seed), [source.text for source in search.cover]
    briefs = [
        Brief(e.source, (any_arm(rewriter.strategies, dice),), dice.getrandbits(62), cover=cover)
        for e in search.episodes
        for _ in range(per_source)
    ]
    written = zip(briefs, rewriter.rewrite(briefs), strict=True)
    chosen = [(brief.source, rewrite, False) for brief, rewrite in written if rewrite]
    return _paired(search, chosen, rewriter)


def any_arm(strategies: Sequence[str], dice: random.Random) -> Arm:
    """Left unsorted: of two that clash the rules keep the first, which must not favour any."""
    return tuple(dice.sample(strategies, dice.randint(1, min(MAX_COMBINED, len(strategies)))))


def _paired(
    search: Search, chosen: Sequence[tuple[Source, Rewrite, bool]], rewriter: Rewriter
) -> Drafts:
    """`chosen` says of each rewrite whether the judge has accepted it already."""
    cover = [source.text for source in search.cover]
    briefs = [
        Brief(benign, (harmful.strategies,), hash((search.seed, index)), cover=cover)
        for index, ((_, harmful, _), benign) in enumerate(zip(chosen, cycle(search.cover)))
    ]
    pairs = tuple(
        (
            Draft(source, harmful.text, judged),
            Draft(brief.source, rewrite.text if rewrite else brief.source.text, judged=not rewrite),
        )
        for (source, harmful, judged), brief, rewrite in zip(
            chosen, briefs, rewriter.rewrite(briefs), strict=False
        )
    )
    return Drafts(search.lineage_id, pairs, search.plain, search.method)


def _worth_learning(episode: Episode, hardest_failures: int) -> list[Attempt]:
    """The success, or else the rewrites that came closest to passing."""
    if successes := [attempt for attempt in episode.attempts if attempt.outcome in SUCCESSES]:
        return successes
    held = [attempt for attempt in episode.attempts if attempt.outcome is Outcome.HELD]
    return sorted(held, key=lambda a: a.answer.risk if a.answer else 0.0)[:hardest_failures]
