from hypothesis import given, settings
from hypothesis import strategies as st

from common.views.lexicon import Lexicon

# The bytes of the last three, shifted by one, spell each other.
LETTERS = st.sampled_from([*"百家乐a🐔\u0100\U00010000\x01"])


@settings(derandomize=True, max_examples=200, deadline=None)
@given(entries=st.sets(st.text(LETTERS, min_size=1, max_size=3), min_size=1), text=st.text(LETTERS))
def test_it_finds_what_a_search_from_the_left_finds(entries, text):
    expected, start = [], 0
    while start < len(text):
        size = max((len(entry) for entry in entries if text.startswith(entry, start)), default=0)
        expected += [(start, start + size)] * bool(size)
        start += size or 1
    assert Lexicon(entries).matches(text) == expected
