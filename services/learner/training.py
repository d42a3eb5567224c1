"""A model in training, and what it has learnt since its last published version."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean

import torch

from common.config import LearnerConfig
from common.domain.lineage import Version
from common.domain.response import Group
from common.errors import PaspError
from common.models.protocols import Recipe, Trainable
from services.learner.grpo import grpo_step
from services.learner.optimiser import new_optimiser, scheduled_rate
from services.learner.publishing import Progress


def recipe_for(model: Trainable, config: LearnerConfig) -> Recipe:
    try:
        return replace(model.recipe, **config.recipe)  # type: ignore[arg-type]
    except TypeError as error:
        known = ", ".join(Recipe.__slots__)
        raise PaspError(f"learner.recipe has an unknown key. The keys are: {known}.") from error


class Training:
    def __init__(
        self, model: Trainable, config: LearnerConfig, steps: int = 0, exact_sampler: bool = True
    ) -> None:
        self.model, self.recipe = model, recipe_for(model, config)
        self.optimiser: torch.optim.Optimizer = new_optimiser(model, self.recipe)
        self.consumed: list[int] = []
        self.counts: Counter[str] = Counter()
        self._config, self._steps, self._exact_sampler = config, steps, exact_sampler
        self._metrics: list[dict[str, float]] = []

    @property
    def version_is_due(self) -> bool:
        return len(self.consumed) >= self.recipe.groups_per_version

    def step(self, groups: Mapping[int, Group], run_progress: float) -> None:
        batch = list(groups.values())
        rate = scheduled_rate(self.recipe.learning_rate, self._steps, run_progress)
        metrics = grpo_step(
            self.model, self.optimiser, batch, self._config, rate, exact_sampler=self._exact_sampler
        )
        self.consumed += groups
        if metrics is None:
            self.counts["skipped_steps"] += 1
            return
        self._steps += 1
        self._metrics.append(metrics)
        self.counts["groups"] += len(batch)
        self.counts["rewritten_groups"] += sum(group.lesson.rewritten for group in batch)

    def take_progress(self, parent: Version | None) -> Progress:
        """Hands over what was learnt, and starts counting anew."""
        names = self._metrics[0] if self._metrics else {}
        means = {name: fmean(step[name] for step in self._metrics) for name in names}
        groups = self.counts.pop("groups", 0)
        metrics = {**means, **self.counts, "steps": self._steps}
        progress = Progress(parent, metrics, self.optimiser, self.consumed, groups)
        self.consumed, self.counts, self._metrics = [], Counter(), []
        return progress
