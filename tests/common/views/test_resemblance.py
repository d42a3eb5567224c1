import pytest

from common.views import resemblance
from common.views.text import fold


def test_everyday_characters_are_the_first_level_with_the_commonest_first():
    everyday = resemblance.everyday_characters()
    assert len(set(everyday)) == 3755
    assert everyday.index("的") < everyday.index("猫") < everyday.index("瓤")


def test_homophones_share_the_sound_and_near_ones_only_an_accent():
    assert "家" in resemblance.homophones("jia")
    assert "山" in resemblance.near_homophones("san")
    assert "三" not in resemblance.near_homophones("san")
    assert resemblance.homophones("xyz") == ""


@pytest.mark.parametrize(("char", "other"), ["赌堵", "未末", "微薇", "清请"])
def test_look_alikes_share_a_shape(char, other):
    assert resemblance.shapes(char) & resemblance.shapes(other)


def test_a_common_radical_alone_is_no_likeness():
    assert not resemblance.shapes("河") & resemblance.shapes("海")
    assert "海" not in resemblance.look_alikes("河")
    assert "何" in resemblance.look_alikes("河")


def test_a_martian_form_holds_the_character_whole():
    assert "莪" in resemblance.martian_forms("我")


def test_other_forms_fold_back_to_the_character():
    assert "樂" in resemblance.other_forms("乐")
    assert {fold(form) for form in resemblance.other_forms("乐")} == {"乐"}


def test_characters_split_into_parts_but_not_into_strokes():
    assert "女子" in resemblance.splits("好")
    assert not any("丿" in way for way in resemblance.splits("发"))


def test_emoji_stand_for_characters_words_and_sounds():
    assert "🐔" in resemblance.pictures("鸡")
    assert "📱" in resemblance.pictures("手机")
    assert "👗" in resemblance.pictures_by_sound("qun")
    assert "微" in resemblance.pictured("🛰")


def test_translations_are_short_glosses_without_dictionary_notes():
    assert resemblance.translations("银行") == ("bank",)
    assert resemblance.translations("桌椅猫") == ()
