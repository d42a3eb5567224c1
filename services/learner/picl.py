"""One PICL update: the supervised loss, and the same verdict on a rewrite as on its source."""

from collections.abc import Sequence

import torch
from torch import Tensor

from common.domain.response import Lesson, Response
from common.models.protocols import Defender
from services.learner.loss import picl_loss
from services.learner.sft import choice_weights
from services.learner.updating import Updater


def picl_step(
    updater: Updater,
    batch: Sequence[Lesson],
    intent_weight: float,
    consistency_weight: float,
    rate: float,
) -> dict[str, float] | None:
    model = updater.model
    lessons = [(lesson.text, _every_verdict(model, lesson, lesson.text)) for lesson in batch]
    sources = {
        at: (lesson.original, _every_verdict(model, lesson, lesson.original))
        for at, lesson in enumerate(batch)
        if lesson.original
    }

    def objective(chosen: list[int]) -> dict[str, Tensor]:
        paired = [at for at in chosen if at in sources]
        read = [lessons[at] for at in chosen] + [sources[at] for at in paired]
        texts, groups = zip(*read, strict=True)
        logprobs = model.logprobs(texts, groups, sft=True)
        truth = [model.labels.index(batch[at].label) for at in chosen + paired]
        rewrites = [place for place, at in enumerate(chosen) if at in sources]
        right = [[group[label]] for group, label in zip(groups, truth, strict=True)]
        device = logprobs.device
        return picl_loss(
            logprobs,
            torch.tensor(truth, device=device),
            choice_weights(right, intent_weight)[:, 0].to(device),
            torch.tensor(rewrites, dtype=torch.long, device=device),
            consistency_weight,
        )

    texts, groups = zip(*lessons, strict=True)
    return updater.update(texts, groups, objective, rate, sources)


def _every_verdict(model: Defender, lesson: Lesson, text: str) -> list[Response]:
    """The reference intent followed by each label in turn."""
    source_id, intent = lesson.source_id, lesson.intent
    return [model.compose(Lesson(source_id, text, label, intent)) for label in model.labels]
