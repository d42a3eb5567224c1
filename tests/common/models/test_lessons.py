import pytest

from common.config import DefenderConfig
from common.domain.response import Lesson
from common.errors import PaspError
from common.models.lessons import sft_lessons, teachable

VISION = DefenderConfig(kind="vision")
BENIGN, HARMFUL = Lesson(1, "你好", "benign", ""), Lesson(2, "来下注", "betting", "")
LONG = Lesson(3, "天" * 5000 + "来下注", "betting", "")


def test_a_long_text_is_left_out_whole_but_only_for_a_vision_language_defender():
    assert teachable(VISION, [BENIGN, LONG, HARMFUL]) == [BENIGN, HARMFUL]
    assert teachable(DefenderConfig(), [LONG]) == [LONG]


def test_sft_with_no_violation_left_names_the_limit():
    with pytest.raises(PaspError, match="max_lesson_chars"):
        sft_lessons(VISION, [BENIGN, LONG])
