from hypothesis import given, settings
from hypothesis import strategies as st

from common.decision.windows import clauses, windows
from common.views.pinyin import content_of
from tests.moderation import filler

TEXTS = st.lists(st.sampled_from([*"百乐a1😀，。\n .\u200b", "㍿", "." * 300, filler(90)])).map(
    "".join
)


@settings(derandomize=True, deadline=None)
@given(TEXTS)
def test_every_run_of_sixteen_read_characters_lies_whole_in_a_window(text):
    found, _ = windows(text)
    _, offsets = content_of(text)
    assert found and all(0 <= start <= end <= len(text) for start, end in found)
    for at in range(len(offsets)):
        run = offsets[at : at + 16]
        assert any(start <= run[0] and run[-1] < end for start, end in found)


@settings(derandomize=True, deadline=None)
@given(TEXTS)
def test_clauses_keep_all_that_their_window_says(text):
    for start, end in windows(text)[0]:
        said = "".join(text[slice(*bounds)] for bounds in clauses(text, (start, end)))
        assert content_of(said)[0] == content_of(text[start:end])[0]


def test_repeats_and_separators_do_not_count_as_length():
    assert windows("好的" * 5000)[1] < 10 and windows("好" + "." * 5000)[1] < 10
    assert windows(filler(5000))[1] > 4500
