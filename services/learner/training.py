"""A model in training, and what it has learnt since its last published version."""

from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean

from common.config import LearnerConfig
from common.domain.lineage import Method, Version
from common.domain.response import Group
from common.errors import PaspError
from common.models.protocols import Recipe, Trainable
from services.learner.grpo import grpo_step
from services.learner.optimiser import scheduled_rate
from services.learner.picl import picl_step
from services.learner.publishing import Progress
from services.learner.sft import sft_step
from services.learner.team import ALONE, Team
from services.learner.updating import Updater


def recipe_for(model: Trainable, config: LearnerConfig) -> Recipe:
    try:
        return replace(model.recipe, **config.recipe)  # type: ignore[arg-type]
    except TypeError as error:
        known = ", ".join(Recipe.__slots__)
        raise PaspError(f"learner.recipe has an unknown key. The keys are: {known}.") from error


class Training:
    def __init__(
        self,
        model: Trainable,
        config: LearnerConfig,
        steps: int = 0,
        exact_sampler: bool = True,
        team: Team = ALONE,
    ) -> None:
        self.model, self.recipe = model, recipe_for(model, config)
        self._updater = Updater(model, self.recipe, team)
        self.optimiser, self.counts = self._updater.optimiser, self._updater.counts
        self.consumed: list[int] = []
        self._config, self._steps, self._exact_sampler = config, steps, exact_sampler
        self._metrics: list[dict[str, float]] = []

    @property
    def version_is_due(self) -> bool:
        return len(self.consumed) >= self.recipe.groups_per_version

    def step(self, groups: Mapping[int, Group], run_progress: float) -> None:
        batch = list(groups.values())
        left_out = self.counts["oversized_groups"]
        metrics = self._update(batch, run_progress)
        self.model.study([group.lesson for group in batch])
        self.consumed += groups
        if metrics is None:
            return
        self._steps += 1
        self._metrics.append(metrics)
        self.counts["groups"] += len(batch) - (self.counts["oversized_groups"] - left_out)
        self.counts["rewritten_groups"] += sum(group.lesson.rewritten for group in batch)

    def _update(self, batch: list[Group], run_progress: float) -> dict[str, float] | None:
        updater, recipe, config = self._updater, self.recipe, self._config
        # A baseline gets the higher of the recipe's rates; the lower one would hold it back.
        peak = max(recipe.learning_rate, recipe.sft_learning_rate * config.method.supervised)
        rate = scheduled_rate(peak, self._steps, run_progress)
        if not config.method.supervised:
            exact, clipped = self._exact_sampler, recipe.clipped
            return grpo_step(updater, batch, config, rate, exact_sampler=exact, clipped=clipped)
        lessons, intent_weight = [group.lesson for group in batch], recipe.sft_intent_weight
        if config.method is Method.PICL:
            return picl_step(updater, lessons, intent_weight, config.consistency_weight, rate)
        return sft_step(updater, lessons, intent_weight, rate)

    def take_progress(self, parent: Version | None) -> Progress:
        """Hands over what was learnt, and starts counting anew."""
        names = self._metrics[0] if self._metrics else {}
        means = {name: fmean(step[name] for step in self._metrics) for name in names}
        groups = self.counts.pop("groups", 0)
        metrics = {**means, **self.counts, "steps": self._steps}
        progress = Progress(parent, metrics, self.optimiser, self.consumed, groups)
        self.consumed, self._metrics = [], []
        self.counts.clear()
        return progress
