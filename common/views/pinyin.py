"""The pinyin view: the text as it is read aloud, with separators dropped."""

import re
from dataclasses import dataclass
from itertools import accumulate, compress

from common.views.characters import LazyTable, is_emoji
from common.views.stand_ins import StandIns
from common.views.syllables import cut_typed, sounds_of
from common.views.text import fold, text_view

# Strokes that are characters by Unicode's word but serve as punctuation.
_STROKES = frozenset("丶丨丿灬乀乁ー")
# Runs are cut at this length, which bounds the cache of `cut_typed`.
_TYPED = re.compile(r"[a-z]{2,48}")


def is_content(char: str) -> bool:
    """Whether a folded character is read, as opposed to separating what is read."""
    return (char.isalnum() and char not in _STROKES) or is_emoji(char)


_CONTENT_MASK = LazyTable(lambda char: "\1" if is_content(char) else "\0")


@dataclass(frozen=True, slots=True)
class PinyinView:
    """Parallel lists with one entry a unit: a folded character, an emoji or a typed syllable.

    A unit that has no pinyin, such as a digit, is its own sound. Unit `i` was read from
    `text[starts[i]:ends[i]]`.
    """

    units: list[str]
    sounds: list[str]
    starts: list[int]
    ends: list[int]


def content_of(text: str) -> tuple[str, list[int]]:
    """The folded characters that are read, and the offset of each in `text`."""
    view = text_view(text)
    mask = view.text.translate(_CONTENT_MASK).encode()
    return "".join(compress(view.text, mask)), list(compress(view.offsets, mask))


def has_content(text: str) -> bool:
    return "\1" in fold(text).translate(_CONTENT_MASK)


def pinyin_view(text: str, stand_ins: StandIns | None = None) -> PinyinView:
    chars, starts = content_of(text)
    ends = [start + 1 for start in starts]
    if stand_ins:
        chars = stand_ins.restore(chars, starts, ends)
    view = PinyinView(list(chars), sounds_of(chars), starts, ends)
    for run in reversed(list(_TYPED.finditer(chars))):
        first, last = run.span()
        pieces = cut_typed(run[0])
        edges = list(accumulate(map(len, pieces), initial=first))
        view.units[first:last] = view.sounds[first:last] = pieces
        starts[first:last] = [starts[edge] for edge in edges[:-1]]
        ends[first:last] = [ends[edge - 1] for edge in edges[1:]]
    return view
