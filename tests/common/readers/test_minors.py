import pytest

from common.domain.example import Example
from common.readers.minors import Cues, is_protected

# Neutral stand-ins for the two lists of cues.
CUES = Cues(["苹果"]), Cues(["蓝天", "云"])


@pytest.mark.parametrize("text", ["苹果和蓝天", "蘋.果和藍\u200b天", "平裹和兰添", "pingguo 云"])
def test_both_cues_protect_a_row_through_any_disguise(text):
    assert is_protected(Example(text, "benign"), CUES)


def test_a_cue_in_the_context_counts():
    assert is_protected(Example("蓝天", "benign", context="苹果"), CUES)


@pytest.mark.parametrize("text", ["苹果", "蓝天", "苹果运到了"])
def test_one_cue_leaves_a_benign_row_alone(text):
    assert not is_protected(Example(text, "benign"), CUES)


def test_the_first_cue_alone_protects_a_violating_row():
    assert is_protected(Example("苹果", "other"), CUES)
    assert not is_protected(Example("蓝天", "other"), CUES)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("小学", True), ("⑫岁", True), ("十七周岁", True), ("二十五岁", False), ("35岁", False)],
)
def test_the_packaged_cues_know_schools_and_ages(text, expected):
    assert is_protected(Example(text, "other")) is expected
