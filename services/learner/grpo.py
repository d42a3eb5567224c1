"""One GRPO update on a batch of groups."""

from collections.abc import Sequence

import torch

from common.config import LearnerConfig
from common.domain.response import Group, Span
from common.models.protocols import Trainable
from services.learner.loss import grpo_loss, kl_estimate, response_mean
from services.learner.optimiser import descend
from services.learner.rewards import advantages, padded, reward

_PADDING = -1


def grpo_step(
    model: Trainable,
    optimiser: torch.optim.Optimizer,
    groups: Sequence[Group],
    config: LearnerConfig,
    rate: float,
    *,
    exact_sampler: bool = True,
) -> dict[str, float] | None:
    """The step's metrics, or None if it was skipped because its loss was not finite."""
    rewarded = [reward(group) for group in groups]
    texts = [group.lesson.text for group in groups]
    responses = [group.responses for group in rewarded]
    reference = model.reference_logprobs(texts, responses)
    logprobs = model.logprobs(texts, responses)

    device = logprobs.device
    rewards = torch.tensor([group.rewards for group in rewarded])
    spans = padded([[r.spans for r in group] for group in responses], _PADDING).to(device)
    sampled = padded([[r.logprobs for r in group] for group in responses], 0.0).to(device)
    mask = spans != _PADDING
    loss = grpo_loss(
        logprobs,
        sampled,
        reference,
        advantages(rewards).to(device).gather(2, spans.clamp(min=0)),
        mask,
        clip=config.clip,
        kl_weight=config.kl_weight,
        exact_sampler=exact_sampler,
    )
    loss.backward()
    if not descend(optimiser, rate):
        return None
    injected = sum(group.injected for group in rewarded) / len(groups)
    right = [r.label == group.lesson.label for group in groups for r in group.responses]
    return {
        "loss": loss.item(),
        "kl": response_mean(kl_estimate(logprobs.detach(), reference, mask), mask).item(),
        "sampler_gap": response_mean((logprobs.detach() - sampled).abs(), mask).item(),
        "intent_reward": torch.tensor([group.alignments for group in groups]).mean().item(),
        "audit_reward": sum(right) / len(right),
        "format_reward": rewards[..., Span.FORMAT].mean().item(),
        "injected_share": injected,
    }
