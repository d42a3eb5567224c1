import pytest

from common.views.pinyin import pinyin_view
from common.views.stand_ins import StandIns, stand_in_table


@pytest.fixture(scope="module")
def stand_ins():
    return StandIns(stand_in_table())


@pytest.mark.parametrize(
    ("written", "plain"),
    [("贝者博", "赌博"), ("➕我", "加我"), ("free 领取", "免费领取"), ("女子能行", "女子能行")],
)
def test_stand_ins_are_put_right_and_everyday_words_left_alone(stand_ins, written, plain):
    assert "".join(pinyin_view(written, stand_ins).units) == plain


@pytest.mark.parametrize("typed", ["xin ren da shui", "liao wen ti"])
def test_english_is_not_found_inside_pinyin(stand_ins, typed):
    assert {"dash", "owen"} <= stand_ins.table.keys()
    assert pinyin_view(typed, stand_ins).units == typed.split()


def test_a_restored_character_spans_all_that_stood_for_it(stand_ins):
    view = pinyin_view("来贝.者博", stand_ins)
    assert list(zip(view.starts, view.ends, strict=True)) == [(0, 1), (1, 4), (4, 5)]
