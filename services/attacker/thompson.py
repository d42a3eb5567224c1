"""Thompson sampling over strategies and their combinations, each with a Beta(1, 1) prior."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from common.domain.attempt import FAILURES_TO_ANSWER, Arm, Episode, Outcome
from common.store.arms import ArmCounts


def recommend(
    counts: ArmCounts, strategies: Sequence[str], briefs: int, size: int, seed: Sequence[int]
) -> list[tuple[Arm, ...]]:
    """For each of `briefs` rewrites, the `size` arms with the best draws, the best first."""
    usable = set(strategies)
    known = {(strategy,): (0.0, 0.0) for strategy in strategies}
    arms = known | {arm: count for arm, count in counts.items() if usable.issuperset(arm)}
    names = list(arms)
    wins, losses = np.array(list(arms.values())).T
    draws = np.random.default_rng(seed).beta(1 + wins, 1 + losses, (briefs, len(names)))
    return [tuple(names[at] for at in best) for best in np.argsort(-draws)[:, :size].tolist()]


def credits(episodes: Iterable[Episode], members: bool = True) -> ArmCounts:
    """What each episode's last attempt earns its arm; a combination's members share one more."""
    earned: dict[Arm, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for episode in episodes:
        *earlier, last = episode.attempts
        if last.outcome in FAILURES_TO_ANSWER:
            continue
        # A search for an escape goes on after a wrong category, which pays only once.
        first_mislabel = last.outcome is Outcome.MISLABELLED and all(
            attempt.outcome is not Outcome.MISLABELLED for attempt in earlier
        )
        side = 0 if last.outcome is Outcome.ESCAPED or first_mislabel else 1
        arm = last.rewrite.strategies
        earned[arm][side] += 1
        for member in arm if members and len(arm) > 1 else ():
            earned[member,][side] += 1 / len(arm)
    return {arm: (wins, losses) for arm, (wins, losses) in earned.items()}
