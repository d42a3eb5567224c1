"""Which lessons a defender can be trained on."""

import logging
from collections.abc import Sequence

from common.config import DefenderConfig
from common.domain.policy import BENIGN
from common.domain.response import Lesson
from common.errors import PaspError

log = logging.getLogger(__name__)


def teachable(config: DefenderConfig, lessons: Sequence[Lesson]) -> list[Lesson]:
    """A text that is too long is left out whole: a window of a violation may be harmless."""
    if config.kind != "vision":
        return list(lessons)
    limit = min(config.vision.max_lesson_chars, config.vision.max_text_chars)
    kept = [lesson for lesson in lessons if len(lesson.text) <= limit]
    if left_out := len(lessons) - len(kept):
        log.warning("Left %d texts of over %d characters out of training", left_out, limit)
    return kept


def sft_lessons(config: DefenderConfig, lessons: Sequence[Lesson]) -> list[Lesson]:
    kept = teachable(config, lessons)
    if len(kept) < len(lessons) and len({lesson.label == BENIGN for lesson in kept}) < 2:
        raise PaspError(
            "Every benign row, or every violation, is too long to train on. "
            "Import shorter ones, or raise defender.vision.max_lesson_chars."
        )
    return kept
