import pytest

from common.readers.near_duplicates import clusters, similar_pairs

POST = "本店新到一批春季外套，颜色齐全，欢迎选购，电话13800000000"


@pytest.mark.parametrize(
    "copy",
    [
        "本店新到一批春季外套，顏色齊全，歡迎選購，電話 139-1111-2222",
        "本.店.新.到.一.批.春.季.外.套 颜色齐全 欢迎选购 电话 shop_88",
        "本店新到一批秋季外套，颜色齐全，欢迎选购，电话 https://example.com/a?b=1",
    ],
)
def test_a_restyled_copy_with_another_contact_is_found(copy):
    assert similar_pairs([POST, "今天下午的会议改到明天", copy]) == {(0, 2)}


def test_texts_without_words_are_not_all_alike():
    assert similar_pairs(["？？", "😀", "……", "😀"]) == {(1, 3)}


def test_many_copies_take_a_linear_number_of_pairs():
    texts = [f"{POST}{number}" for number in range(2000)]
    pairs = similar_pairs(texts)
    assert len(pairs) < 2 * len(texts)
    assert clusters(len(texts), pairs) == [list(range(2000))]
