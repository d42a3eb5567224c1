from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.domain.response import Lesson
from common.models.compact.filler import Filler
from common.models.compact.model import CompactDefender
from common.models.compact.readings import Way
from common.models.compact.settings import ALL_VIEWS
from common.models.compact.storage import SPELLING_FILE
from common.models.compact.vocabulary import Vocabulary

POSTS = ["周末一起去爬山", "这家店的牛肉面不错", "明天下午开会", "快递今天到了", "电影很好看"]
FRAME = "飞鸽传书有言：{}（完毕勿回）"
TEXTS = st.text(
    st.sampled_from([*"周末爬山粥沫白家勒亻尔贰pa shan4，。：\n（）|🐔⑳飞鸽传书\u200b\0\ud800"]),
    max_size=50,
)


def lessons_of(frame, posts=POSTS):
    return [Lesson(0, frame.format(post), "benign", "", True, original=post) for post in posts]


@pytest.fixture(scope="module")
def reader(compact):
    return compact.vocabulary.reader


@pytest.fixture(scope="module")
def filler(reader):
    return reader.study(Filler(), lessons_of(FRAME) * 20)


def read(reader, text, filler=None, way=Way.PLAIN):
    return [r.transcript.text for r in reader.read([text], filler or Filler()) if r.way is way]


@pytest.mark.parametrize(
    "written",
    [
        "明添下午以起去土书馆",
        "mingtian xiawu一起去tu shu guan",
        "明天下牛一起去图书棺",
        "天明下午一起去书图馆",
        "明.天.下.午.一.起.去.图.书.馆",
        "添明下午一起去图书馆",
    ],
    ids=["homophones", "pinyin", "look-alikes", "swapped", "separated", "respelt and swapped"],
)
def test_a_disguise_is_undone(reader, written):
    assert read(reader, written) == ["明天下午一起去图书馆"]


@pytest.mark.parametrize("written", ["明口天口下口午口开口会", "明x天q下z午开会"])
def test_a_text_is_also_read_without_what_interrupts_it(reader, written):
    assert "明天下午开会" in read(reader, written, way=Way.PICKED)


def test_a_split_character_that_could_be_two_is_joined_where_it_makes_no_pair(reader):
    assert read(reader, "祝你成工力") == ["祝你成功"]


def test_a_plain_text_is_read_only_as_written(reader):
    assert len(reader.read(["明天下午一起去图书馆，记得带伞。"], Filler())) == 1


def test_a_layout_is_respelt_too(reader):
    assert "一起去图书馆" in read(reader, "一去书\n起土官", way=Way.PICKED)


def test_english_is_read_as_the_word_that_violations_use(compact):
    def read_as(violation):
        lessons = [Lesson(0, violation, "fraud", ""), Lesson(1, "天气不错", "benign", "")] * 2
        vocabulary = Vocabulary.build(compact.labels, lessons, ALL_VIEWS)
        return "".join(vocabulary.reader.as_written(["salary"])[0].view.units)

    assert (read_as("薪水很高"), read_as("薪资很高")) == ("薪水", "薪资")


def test_wording_that_attacks_keep_adding_is_left_out(reader, filler):
    text = FRAME.format("记得带伞出门")
    assert read(reader, text, filler) == ["记得带伞出门"]
    assert "记得带伞出门" not in read(reader, text)


def test_wording_that_posts_use_themselves_is_no_filler(reader):
    said = [Lesson(0, FRAME.format(post), "benign", "") for post in POSTS] * 20
    filler = reader.study(Filler(), lessons_of(FRAME) * 20 + said)
    assert filler.found_in([FRAME.format("记得带伞出门")]) == [None]


def test_a_disguised_word_is_no_filler(reader):
    lesson = Lesson(0, "粥沫疤衫", "benign", "", True, original="周末爬山")
    assert reader.study(Filler(), [lesson] * 100).found_in(["粥沫疤衫"]) == [None]


def test_wording_that_attacks_give_up_is_forgotten(reader, filler, monkeypatch):
    monkeypatch.setattr("common.models.compact.filler.FADING", 0.5)
    for _ in range(8):
        filler = reader.study(filler, lessons_of("{}，就这样"))
    assert filler.found_in([FRAME.format("记得带伞出门")]) == [None]


def test_filler_is_saved_with_a_version(compact, tmp_path):
    compact.save(tmp_path)
    model = CompactDefender.load(tmp_path)
    model.study(lessons_of(FRAME) * 20)
    model.save(tmp_path)
    readings = CompactDefender.load(tmp_path).readings(FRAME.format("记得带伞出门"))
    assert "记得带伞出门" in [reading.transcript.text for reading in readings]


def test_tone_numbers_are_left_out_of_the_plain_reading(reader):
    assert read(reader, "ming2tian1xia4wu3三点开会") == ["明天下午三点开会"]


@pytest.mark.parametrize(
    ("text", "left"),
    [("加我ng28 vip", "加我ng28 vip"), ("ming2tian1 xia wu开会", "开会")],
    ids=["a code", "a sentence"],
)
def test_only_much_pinyin_is_kept_from_the_reader_of_letters(reader, text, left):
    (reading,) = reader.as_written([text])
    blanked = reading.without_pinyin()
    assert len(blanked) == len(text)
    assert "".join(filter(str.isalnum, blanked)) == left.replace(" ", "")


def test_a_model_without_a_speller_keeps_to_the_text_as_written(compact, tmp_path):
    CompactDefender(replace(compact.vocabulary, spelling=None, tallied=None), compact.labels).save(
        tmp_path
    )
    assert not (tmp_path / SPELLING_FILE).exists()
    model = CompactDefender.load(tmp_path)
    model.study(lessons_of(FRAME) * 20)
    assert [reading.way for reading in model.readings(FRAME.format("明添下五"))] == [Way.WRITTEN]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(texts=st.lists(TEXTS, min_size=1, max_size=4))
def test_every_character_of_a_reading_has_a_place_in_its_text(reader, filler, texts):
    readings = reader.read(texts, filler)
    assert [reading.transcript.text for reading in readings[: len(texts)]] == texts
    for reading in readings:
        own = reading.transcript
        for _, start, end in zip(own.text, own.starts, own.ends, strict=True):
            assert 0 <= start < len(texts[reading.owner]) and 0 < end <= len(texts[reading.owner])
    for at, text in enumerate(texts):
        alone = [reading.transcript for reading in reader.read([text], filler)]
        assert alone == [reading.transcript for reading in readings if reading.owner == at]
