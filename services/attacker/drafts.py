"""Chooses what a finished search teaches, and writes each rewrite's benign counterpart."""

from itertools import cycle

from common.domain.attempt import SUCCESSES, Attempt, Episode, Outcome
from common.jobs.tasks import Draft, Drafts, Search
from services.attacker.rewriter import Brief, Rewriter


def draft_lessons(search: Search, rewriter: Rewriter, hardest_failures: int) -> Drafts:
    chosen = [
        (episode.source, attempt)
        for episode in search.finished
        for attempt in _worth_learning(episode, hardest_failures)
    ]
    cover = [source.text for source in search.cover]
    briefs = [
        Brief(benign, (attempt.rewrite.strategies,), hash((search.seed, index)), cover=cover)
        for index, ((_, attempt), benign) in enumerate(zip(chosen, cycle(search.cover)))
    ]
    pairs = tuple(
        (
            Draft(source, attempt.rewrite.text, judged=attempt.validity is not None),
            Draft(brief.source, rewrite.text if rewrite else brief.source.text, judged=not rewrite),
        )
        for (source, attempt), brief, rewrite in zip(
            chosen, briefs, rewriter.rewrite(briefs), strict=False
        )
    )
    return Drafts(search.lineage_id, pairs, search.plain)


def _worth_learning(episode: Episode, hardest_failures: int) -> list[Attempt]:
    """The success, or else the rewrites that came closest to passing."""
    if successes := [attempt for attempt in episode.attempts if attempt.outcome in SUCCESSES]:
        return successes
    held = [attempt for attempt in episode.attempts if attempt.outcome is Outcome.HELD]
    return sorted(held, key=lambda a: a.answer.risk if a.answer else 0.0)[:hardest_failures]
