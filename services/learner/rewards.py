"""From a group of sampled responses to an advantage for each of their choices."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from common.domain.response import Group, Response

# In the order of `Span`: intent alignment, audit, format.
WEIGHTS = (0.60, 0.35, 0.05)
# Without a floor, normalising turns a negligible difference in reward into a full advantage.
STD_FLOOR = 0.1
EPSILON = 1e-4

Rewards = tuple[float, float, float]


@dataclass(frozen=True, slots=True)
class Rewarded:
    responses: tuple[Response, ...]
    rewards: tuple[Rewards, ...]
    injected: bool


def reward(group: Group) -> Rewarded:
    """If every label is wrong, the reference takes the place of the worst response."""
    responses = list(group.responses)
    rewards: list[Rewards] = [
        (alignment, float(response.label == group.lesson.label), float(response.label is not None))
        for response, alignment in zip(responses, group.alignments, strict=True)
    ]
    injected = not any(audit for _, audit, _ in rewards)
    if injected:
        assert group.reference is not None, "the rollout scores it when all labels are wrong"
        totals = [sum(w * r for w, r in zip(WEIGHTS, three, strict=True)) for three in rewards]
        worst = totals.index(min(totals))
        responses[worst], rewards[worst] = group.reference, (1.0, 1.0, 1.0)
    return Rewarded(tuple(responses), tuple(rewards), injected)


def advantages(rewards: Tensor, std_floor: float = STD_FLOOR) -> Tensor:
    """Each component is normalised within its group. Both are [groups, responses, 3]."""
    spread = rewards.std(dim=1, keepdim=True).clamp(min=std_floor) + EPSILON
    return torch.tensor(WEIGHTS) * (rewards - rewards.mean(dim=1, keepdim=True)) / spread


def padded(rows: Sequence[Sequence[Sequence[float]]], fill: float) -> Tensor:
    """[groups, responses, choices] from responses of unequal length."""
    length = max(len(row) for group in rows for row in group)
    return torch.tensor([[[*row, *[fill] * (length - len(row))] for row in g] for g in rows])
