"""The objectives, as pure functions. Unless stated, a tensor is [groups, responses, choices]."""

import torch
from torch import Tensor

MAX_SAMPLER_WEIGHT = 2.0
# The KL estimate grows exponentially with the gap, so one choice could swamp a batch.
MAX_KL_GAP = 5.0


def grpo_loss(
    logprobs: Tensor,
    sampled: Tensor,
    reference: Tensor,
    advantages: Tensor,
    mask: Tensor,
    *,
    clip: float,
    kl_weight: float,
    exact_sampler: bool = True,
) -> Tensor:
    """Clipped policy gradient plus KL to the reference, averaged by response.

    A sampler that is not `exact` runs other kernels than the learner. The ratio is then taken
    to the learner's own log-probs, and the sampler's are used once, as a capped weight.
    """
    before = sampled if exact_sampler else logprobs.detach()
    weight = torch.where(mask, before - sampled, 0.0).exp().clamp(max=MAX_SAMPLER_WEIGHT)
    ratio = torch.where(mask, logprobs - before, 0.0).clamp(max=20).exp()
    gain = torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)
    return response_mean(kl_weight * kl_estimate(logprobs, reference, mask) - weight * gain, mask)


def kl_estimate(logprobs: Tensor, reference: Tensor, mask: Tensor) -> Tensor:
    gap = torch.where(mask, reference - logprobs, 0.0).clamp(max=MAX_KL_GAP)
    return gap.exp() - gap - 1


def sft_loss(logprobs: Tensor, weights: Tensor) -> Tensor:
    return response_mean(-logprobs, weights)


def picl_loss(
    logprobs: Tensor, truth: Tensor, weights: Tensor, rewrites: Tensor, consistency_weight: float
) -> dict[str, Tensor]:
    """The supervised loss plus the symmetric KL between the verdicts on a rewrite and its source.

    `logprobs` is [texts, labels, choices], with one response for each label. `truth` [texts] says
    which is right, and `weights` [texts, choices] is for that one. The lessons come first, then
    the source of each lesson whose index is in `rewrites`.
    Every lesson counts the same, so a rewrite shares its supervised loss with its source.
    """
    texts = torch.arange(len(logprobs), device=logprobs.device)
    lessons = len(texts) - len(rewrites)
    right = logprobs[texts, truth, : weights.shape[1]]
    each = -(right * weights).sum(dim=1) / weights.sum(dim=1).clamp(min=1e-6)
    supervised = (each[:lessons].sum() + (each[lessons:] - each[rewrites]).sum() / 2) / lessons
    # A text's responses differ only in their verdicts, so all else cancels.
    verdicts = logprobs.sum(dim=2).log_softmax(dim=1)
    rewritten, sources = verdicts[rewrites], verdicts[lessons:]
    consistency = ((rewritten.exp() - sources.exp()) * (rewritten - sources)).sum() / 2 / lessons
    return {"loss": supervised + consistency_weight * consistency, "consistency": consistency}


def response_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Every response counts the same, however long it is."""
    return ((values * weights).sum(dim=2) / weights.sum(dim=2).clamp(min=1e-6)).mean()
