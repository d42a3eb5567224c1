import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.domain.response import Lesson
from common.models.compact.encoding import encode
from common.models.compact.filler import Filler
from common.models.compact.readings import Reader
from common.models.compact.stretches import Gap
from common.models.compact.written import WrittenReader
from common.views.stand_ins import StandIns

LABELS = ("benign", "spam", "unseen")
TEXTS = st.text(st.sampled_from([*"来玩贝者吧ba1，。：\n（）⑳\u200b\0\ud800"]), max_size=40)


@pytest.fixture(scope="module")
def reader():
    rows = [("来玩吧/期待", "spam"), ("来玩吧。", "benign")] * 20
    return WrittenReader.fit(LABELS, [Lesson(0, text, label, "") for text, label in rows])


def alone(reader, text):
    return reader.margins([text], np.array([0]), np.array([len(text)]))[0]


def test_punctuation_counts(reader):
    assert alone(reader, "来玩吧/期待")[0] > 0 > alone(reader, "来玩吧。")[0]


def test_a_label_without_rows_never_wins(reader):
    spam, unseen = alone(reader, "来玩吧/期待")
    assert unseen < spam


@settings(derandomize=True, max_examples=100, deadline=None)
@given(texts=st.lists(TEXTS, min_size=1, max_size=4))
def test_every_stretch_stands_within_its_own_reading(reader, texts):
    readings = Reader(StandIns({"贝者": "赌"}), None, sees_layout=True).read(texts, Filler())
    encoded, texts = encode(readings, {}, {}), [reading.transcript.text for reading in readings]
    starts, ends = encoded.spans
    margins = reader.margins(texts, starts, ends)
    shifts = np.cumsum([0] + [len(text) + 1 for text in texts])
    for at, (first, _, opening, closing, _) in enumerate(encoded.stretches.T):
        own = encoded.reading_of[first]
        assert shifts[own] <= starts[at] <= ends[at] < shifts[own + 1]
        if opening == closing == Gap.EDGE:
            np.testing.assert_allclose(margins[at], alone(reader, texts[own]), atol=1e-5)
