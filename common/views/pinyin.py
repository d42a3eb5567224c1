"""The pinyin view: the text as it is read aloud, with separators dropped."""

from dataclasses import dataclass
from itertools import compress

from common.views.characters import LazyTable, is_emoji
from common.views.stand_ins import StandIns
from common.views.syllables import TYPED_RUN, cut_typed, sounds_of
from common.views.text import fold, text_view

# Strokes that are characters by Unicode's word but serve as punctuation.
_STROKES = frozenset("丶丨丿灬乀乁ー")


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
    sounds, view, done = sounds_of(chars), PinyinView([], [], [], []), 0

    def copy_until(last: int) -> None:
        view.units.extend(chars[done:last])
        view.sounds.extend(sounds[done:last])
        view.starts.extend(starts[done:last])
        view.ends.extend(ends[done:last])

    for run in TYPED_RUN.finditer(chars):
        copy_until(run.start())
        done = run.start()
        for piece in cut_typed(run[0]):
            view.units.append(piece)
            view.sounds.append(piece)
            view.starts.append(starts[done])
            done += len(piece)
            view.ends.append(ends[done - 1])
    copy_until(len(chars))
    return view
