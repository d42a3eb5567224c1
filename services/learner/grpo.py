"""One GRPO update on a batch of groups."""

from collections.abc import Sequence

import torch
from torch import Tensor

from common.config import LearnerConfig
from common.domain.response import Group, Span
from services.learner.loss import grpo_loss, kl_estimate, response_mean
from services.learner.rewards import advantages, padded, reward
from services.learner.updating import Updater

_PADDING = -1


def grpo_step(
    updater: Updater,
    groups: Sequence[Group],
    config: LearnerConfig,
    rate: float,
    *,
    exact_sampler: bool = True,
    clipped: bool = True,
) -> dict[str, float] | None:
    """The step's metrics, or None if it was skipped because its loss was not finite."""
    rewarded = [reward(group) for group in groups]
    texts = [group.lesson.text for group in groups]
    responses = [group.responses for group in rewarded]
    rewards = torch.tensor([group.rewards for group in rewarded])

    def objective(chosen: list[int]) -> dict[str, Tensor]:
        own_texts, own = [texts[at] for at in chosen], [responses[at] for at in chosen]
        reference = updater.model.reference_logprobs(own_texts, own)
        logprobs = updater.model.logprobs(own_texts, own)
        device = logprobs.device
        spans = padded([[r.spans for r in group] for group in own], _PADDING).to(device)
        sampled = padded([[r.logprobs for r in group] for group in own], 0.0).to(device)
        mask = spans != _PADDING
        loss = grpo_loss(
            logprobs,
            sampled if clipped else logprobs.detach(),
            reference,
            advantages(rewards[chosen], config.std_floor).to(device).gather(2, spans.clamp(min=0)),
            mask,
            clip=config.clip,
            kl_weight=config.kl_weight,
            exact_sampler=exact_sampler,
        )
        return {
            "loss": loss,
            "kl": response_mean(kl_estimate(logprobs.detach(), reference, mask), mask),
            "sampler_gap": response_mean((logprobs.detach() - sampled).abs(), mask),
        }

    means = updater.update(texts, responses, objective, rate)
    if means is None:
        return None
    right = [r.label == group.lesson.label for group in groups for r in group.responses]
    return means | {
        "intent_reward": torch.tensor([group.alignments for group in groups]).mean().item(),
        "audit_reward": sum(right) / len(right),
        "format_reward": rewards[..., Span.FORMAT].mean().item(),
        "injected_share": sum(group.injected for group in rewarded) / len(groups),
    }
