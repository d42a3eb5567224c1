"""Supervised training on reference intents and labels: the start of every lineage."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

from torch import Tensor

from common.domain.balance import BalancedDraw
from common.domain.response import Lesson, Response, Span
from common.errors import PaspError
from common.models.protocols import Recipe, Trainable
from services.learner.loss import sft_loss
from services.learner.optimiser import scheduled_rate
from services.learner.rewards import padded
from services.learner.team import ALONE, Team
from services.learner.updating import Updater

# Of each label, at most this many are loaded.
MAX_EPOCH_ROWS = 100_000


def fine_tune(
    model: Trainable,
    recipe: Recipe,
    lessons: Sequence[Lesson],
    seed: int,
    on_progress: Callable[[float], None],
    team: Team = ALONE,
) -> Counter[str]:
    """Gives the counts of its faults, such as skipped steps."""
    draw = BalancedDraw(
        [(lesson.label, lesson) for lesson in lessons], seed, lambda lesson: lesson.dataset
    )
    epoch_rows = min(max(2 * draw.harmful_count, recipe.min_epoch_rows), recipe.max_epoch_rows)
    steps = math.ceil(recipe.sft_epochs * epoch_rows / recipe.sft_batch)
    updater = Updater(model, recipe, team)
    for step in range(steps):
        rate = scheduled_rate(recipe.sft_learning_rate, step, step / steps)
        sft_step(updater, draw.evenly(recipe.sft_batch), recipe.sft_intent_weight, rate)
        on_progress((step + 1) / steps)
    if steps and updater.counts["skipped_steps"] == steps:
        raise PaspError(
            "No step of supervised training had a finite loss. Check the base model's files."
        )
    return updater.counts


def sft_step(
    updater: Updater, batch: Sequence[Lesson], intent_weight: float, rate: float
) -> dict[str, float] | None:
    texts = [lesson.text for lesson in batch]
    groups = [[updater.model.compose(lesson)] for lesson in batch]

    def objective(chosen: list[int]) -> dict[str, Tensor]:
        own = [groups[at] for at in chosen]
        logprobs = updater.model.logprobs([texts[at] for at in chosen], own, sft=True)
        return {"loss": sft_loss(logprobs, choice_weights(own, intent_weight).to(logprobs.device))}

    return updater.update(texts, groups, objective, rate)


def choice_weights(groups: Sequence[Sequence[Response]], intent_weight: float) -> Tensor:
    weight_of = dict.fromkeys(Span, 1.0) | {Span.INTENT: intent_weight}
    return padded([[[weight_of[span] for span in r.spans] for r in group] for group in groups], 0.0)
