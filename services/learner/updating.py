"""One update of the weights: a batch shared among ranks, and split into passes that fit."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import torch
from torch import Tensor

from common.domain.response import Response
from common.errors import PaspError
from common.models.protocols import Recipe, Trainable
from services.learner.optimiser import descend, new_optimiser
from services.learner.team import ALONE, Team

log = logging.getLogger(__name__)

# Gives means over the groups with these indices. The one named "loss" is descended.
Objective = Callable[[list[int]], Mapping[str, Tensor]]
# By a group's index, another text and its responses that must be in the same pass.
Partners = Mapping[int, tuple[str, Sequence[Response]]]

# Layers that mix tokens pad a pass's rows to its longest. This bounds that, in budgets.
MAX_PADDED = 2


def passes(tokens: Mapping[int, int], budget: int) -> list[list[int]]:
    """The keys, with those of like size together. One that is past the budget goes alone."""
    if sum(tokens.values()) <= budget and len(tokens) * max(tokens.values(), default=0) <= budget:
        return [list(tokens)] if tokens else []
    found: list[list[int]] = []
    room = 0
    for key in sorted(tokens, key=lambda key: -tokens[key]):
        padded = (len(found[-1]) + 1) * tokens[found[-1][0]] if found else math.inf
        if tokens[key] > room or padded > MAX_PADDED * budget:
            found.append([])
            room = budget
        found[-1].append(key)
        room -= tokens[key]
    return found


class Updater:
    def __init__(self, model: Trainable, recipe: Recipe, team: Team = ALONE) -> None:
        self.model, self.optimiser = model, new_optimiser(model, recipe)
        self.counts: Counter[str] = Counter()
        self._budget, self._team = recipe.tokens_per_pass, team

    def update(
        self,
        texts: Sequence[str],
        groups: Sequence[Sequence[Response]],
        objective: Objective,
        rate: float,
        partners: Partners | None = None,
    ) -> dict[str, float] | None:
        """The objective's means, or None if the step was skipped as not finite."""
        totals: dict[str, float] = defaultdict(float)
        accumulate = partial(self._accumulate, texts, groups, objective, partners or {})
        for sums, counts in self._team.gather(accumulate):
            self.counts.update(counts)
            for name, value in sums.items():
                totals[name] += value
        trained = totals.pop("groups", 0)
        if not trained:
            raise PaspError(
                "The learner ran out of memory on every single text of a batch. Give it a GPU of "
                "its own, or set defender.vision.gradient_checkpointing to true."
            )
        self._team.add_up_gradients(self.optimiser.param_groups[0]["params"])
        # A clamp can give a loss that is not a number a gradient that is.
        if all(map(math.isfinite, totals.values())) and descend(self.optimiser, rate):
            return {name: total / trained for name, total in totals.items()}
        self.optimiser.zero_grad()
        self.counts["skipped_steps"] += 1
        log.warning("Skipped a step whose loss or gradient was not finite.")
        return None

    def _accumulate(
        self,
        texts: Sequence[str],
        groups: Sequence[Sequence[Response]],
        objective: Objective,
        partners: Partners,
    ) -> tuple[dict[str, float], Counter[str]]:
        """Leaves this rank's part of the gradient; gives sums over its groups, and its faults."""
        own = self._team.share_of(texts)
        sizes = self.model.tokens([texts[at] for at in own], [groups[at] for at in own])
        tokens = dict(zip(own, sizes, strict=True))
        for at in tokens.keys() & partners.keys():
            text, responses = partners[at]
            tokens[at] += self.model.tokens([text], [responses])[0]
        counts: Counter[str] = Counter()
        while True:
            # A backward pass that fails has added part of its gradient, so all passes start again.
            self.optimiser.zero_grad()
            sums: dict[str, Tensor | float] = defaultdict(float, groups=len(tokens))
            try:
                for chosen in passes(tokens, self._budget):
                    for name, mean in _backward(objective, chosen, len(texts)).items():
                        sums[name] += mean * len(chosen)
                return {name: float(total) for name, total in sums.items()}, counts
            except torch.OutOfMemoryError:
                counts["out_of_memory"] += 1
            if len(chosen) > 1:
                self._budget = sum(tokens[at] for at in chosen) // 2
                log.warning("Out of memory; going on with passes of %d tokens.", self._budget)
            else:
                counts["oversized_groups"] += 1
                log.warning("Out of memory; left out a text of %d tokens.", tokens.pop(chosen[0]))


def _backward(objective: Objective, chosen: list[int], batch_size: int) -> dict[str, Tensor]:
    """A function of its own, so that nothing keeps the graph of a pass that fails."""
    means = objective(chosen)
    (means["loss"] * (len(chosen) / batch_size)).backward()
    return {name: mean.detach() for name, mean in means.items()}
