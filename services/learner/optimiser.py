"""One guarded gradient step, and the learning rate's schedule."""

import torch
from torch import Tensor

from common.models.protocols import Recipe, Trainable

MAX_GRADIENT_NORM = 1.0
WARM_UP_STEPS = 20
FINAL_RATE_SHARE = 0.1


def new_optimiser(model: Trainable, recipe: Recipe) -> torch.optim.Optimizer:
    return torch.optim.AdamW(
        model.parameters(), eps=recipe.adam_epsilon, weight_decay=recipe.weight_decay, fused=True
    )


def scheduled_rate(peak: float, step: int, progress: float) -> float:
    """Warms up, then falls linearly as `progress` goes to 1. An endless run stays at 0."""
    warm = min(1.0, (step + 1) / WARM_UP_STEPS)
    return peak * warm * (1 - (1 - FINAL_RATE_SHARE) * min(progress, 1.0))


def descend(optimiser: torch.optim.Optimizer, rate: float) -> bool:
    """Applies the gradients and clears them. If they are not finite, the weights stay."""
    (group,) = optimiser.param_groups
    norm: Tensor = torch.nn.utils.clip_grad_norm_(group["params"], MAX_GRADIENT_NORM)
    finite = bool(norm.isfinite())
    if finite:
        group["lr"] = rate
        optimiser.step()
    optimiser.zero_grad()
    return finite
