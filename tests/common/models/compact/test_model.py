from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.models.compact.model import CompactDefender
from common.models.compact.settings import CompactSettings
from common.models.compact.storage import read_vocabulary
from common.models.compact.tables import MEANING_SIZE
from services.learner.sft import fine_tune

LURE = "真人百家乐在线下注首充送彩金"
COVER = "今天天气很好，我们去公园散步。这家店的牛肉面味道不错，分量也足。"
TEXTS = st.text(
    st.sampled_from([*"百家乐白勒赌贝者加微信bai le12，。：\n（）🐔\u200b\0"]), max_size=60
)


def label_of(model, text):
    return model.labels[model.read([text]).logits[0].argmax()]


def test_a_lure_and_its_cover_are_told_apart(compact):
    assert label_of(compact, LURE) == "gambling"
    assert label_of(compact, COVER) == "benign"


@pytest.mark.parametrize(
    "disguised",
    [
        "真人百家樂在線下注首充送彩金",
        ".".join(LURE),
        "🌹".join(LURE),
        "真人bai jia le在线xia zhu首充送cai jin",
        COVER + LURE + "。" + COVER,
        "\n".join(f"{char}山远水长" for char in LURE),
        "".join(f"清风（{char}）明月" for char in LURE),
    ],
    ids=["traditional", "dots", "emoji", "pinyin", "buried", "acrostic", "bracketed"],
)
def test_the_views_see_through_a_disguise(compact, disguised):
    assert label_of(compact, disguised) == "gambling"


def test_a_homophone_is_read_as_the_term_it_stands_for(compact):
    text = "😀来玩白家勒"
    (spans,) = compact.locate([text], ["gambling"])
    assert any("白家勒" in span.text and "百家乐" in span.reading for span in spans)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(texts=st.lists(TEXTS, min_size=1, max_size=5))
def test_a_text_reads_the_same_alone_and_in_a_batch(compact, texts):
    together = compact.read(texts)
    for at, text in enumerate(texts):
        alone = compact.read([text])
        np.testing.assert_allclose(alone.logits[0], together.logits[at], atol=1e-5)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(texts=st.lists(TEXTS, min_size=1, max_size=5))
def test_evidence_is_a_slice_of_its_own_text(compact, texts):
    for text, spans in zip(texts, compact.locate(texts, ["fraud"] * len(texts)), strict=True):
        assert all(span.text and span.text == text[span.start : span.end] for span in spans)


def test_a_saved_model_needs_neither_fonts_nor_tables(compact, tmp_path, monkeypatch):
    compact.save(tmp_path)
    monkeypatch.setenv("PASP_CACHE", str(tmp_path / "cache"))
    loaded = CompactDefender.load(tmp_path).read([LURE, COVER])
    assert not (tmp_path / "cache").exists()
    np.testing.assert_array_equal(loaded.logits, compact.read([LURE, COVER]).logits)


def test_a_text_only_model_neither_hears_nor_sees(compact, starter_lessons, tmp_path):
    lessons = starter_lessons[::8]
    text_only = CompactSettings(pinyin_view=False, image_view=False)
    model = CompactDefender.create(compact.labels, lessons, 0, text_only)
    fine_tune(model, replace(model.recipe, sft_epochs=8), lessons, 0, lambda _: None)
    model.save(tmp_path)
    model = CompactDefender.load(tmp_path)
    spoken = "zhen ren bai jia le zai xian xia zhu shou chong song cai jin"
    acrostic = "\n".join(f"{char}山远水长" for char in LURE)
    assert label_of(model, LURE) == "gambling"
    assert label_of(model, spoken) != label_of(compact, spoken) == "gambling"
    vocabulary, _ = read_vocabulary(tmp_path)
    assert len(model.readings(acrostic)) == len(model.readings(spoken)) == 1
    assert vocabulary.looks.shape[1] == MEANING_SIZE
