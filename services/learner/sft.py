"""Supervised training on reference intents and labels: the start of every lineage."""

import math
from collections.abc import Callable, Sequence

from common.domain.balance import BalancedDraw
from common.domain.response import Lesson, Span
from common.models.protocols import Recipe, Trainable
from services.learner.loss import sft_loss
from services.learner.optimiser import descend, new_optimiser, scheduled_rate
from services.learner.rewards import padded

# An epoch is one pass over the violations; these bound it for tiny and for huge imports.
MIN_EPOCH_ROWS = 2_000
MAX_EPOCH_ROWS = 100_000


def fine_tune(
    model: Trainable,
    recipe: Recipe,
    lessons: Sequence[Lesson],
    seed: int,
    on_progress: Callable[[float], None],
) -> None:
    draw = BalancedDraw([(lesson.label, lesson) for lesson in lessons], seed)
    epoch_rows = min(max(2 * draw.harmful_count, MIN_EPOCH_ROWS), MAX_EPOCH_ROWS)
    steps = math.ceil(recipe.sft_epochs * epoch_rows / recipe.sft_batch)
    weight_of = dict.fromkeys(Span, 1.0) | {Span.INTENT: recipe.sft_intent_weight}
    optimiser = new_optimiser(model, recipe)
    for step in range(steps):
        batch = draw.evenly(recipe.sft_batch)
        groups = [[model.compose(lesson)] for lesson in batch]
        logprobs = model.logprobs([lesson.text for lesson in batch], groups, sft=True)
        weights = padded([[[weight_of[span] for span in only.spans]] for (only,) in groups], 0.0)
        sft_loss(logprobs, weights.to(logprobs.device)).backward()
        descend(optimiser, scheduled_rate(recipe.sft_learning_rate, step, step / steps))
        on_progress((step + 1) / steps)
