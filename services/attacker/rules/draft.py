"""A text cut into words, each of which remembers what it was before it was disguised."""

import re
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import rjieba

from common.views.characters import LazyTable, is_han
from common.views.syllables import sounds_of
from common.views.text import fold

GUESSED_KEYS = 3


class Kind(IntEnum):
    KEY = 0  # a key term
    WORD = 1  # any other Chinese word
    LITERAL = 2  # letters and digits, which may be a contact and so stay whole and in order
    MARK = 3  # punctuation, spaces and emoji


class Word(NamedTuple):
    """`cells` is what is now written, at first one for each character of `plain`."""

    cells: tuple[str, ...]
    kind: Kind
    plain: str = ""
    sounds: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return "".join(self.cells)

    @property
    def chinese(self) -> bool:
        return self.kind <= Kind.WORD

    @property
    def may_be_contact(self) -> bool:
        return self.kind == Kind.LITERAL and len(self.cells[0]) > 3

    def written(self, cells: Iterable[str]) -> "Word":
        return Word(tuple(cells), self.kind, self.plain, self.sounds)


Draft = Sequence[Word]


def mark(text: str) -> Word:
    return Word((text,), Kind.MARK)


def text_of(draft: Draft) -> str:
    return "".join([cell for word in draft for cell in word.cells])


def cells_of(draft: Draft) -> list[str]:
    """What is read, in order, without the marks."""
    return [cell for word in draft if word.kind != Kind.MARK for cell in word.cells]


def set_apart(draft: Draft) -> Draft:
    """Spaces off a possible contact from pinyin or English that has come to touch it."""
    words = list(draft)
    for at, word in enumerate(draft):
        if word.may_be_contact:
            before = at > 0 and _is_latin(draft[at - 1].cells[-1][-1])
            after = at + 1 < len(draft) and _is_latin(draft[at + 1].cells[0][0])
            words[at] = word.written([" " * before + word.text + " " * after])
    return words


def _is_latin(char: str) -> bool:
    folded = fold(char)
    return folded.isascii() and folded.isalnum()


def cut(draft: Draft, parts: int) -> list[Draft]:
    """At most `parts` stretches of about as many words; marks stay with the word before."""
    starts = [at for at, word in enumerate(draft) if word.kind != Kind.MARK]
    firsts = {len(starts) * part // parts for part in range(parts)} - {0}
    edges = [0, *(starts[first] for first in sorted(firsts))]
    return [draft[start:end] for start, end in zip(edges, [*edges[1:], len(draft)], strict=True)]


def excerpt(draft: Draft, max_words: int) -> tuple[Draft, Draft, Draft]:
    """What comes before, a stretch around the first key term, and what comes after."""
    key = next((at for at, word in enumerate(draft) if word.kind == Kind.KEY), 0)
    start = max(0, min(key - max_words // 3, len(draft) - max_words))
    return draft[:start], draft[start : start + max_words], draft[start + max_words :]


def _one_for_one(char: str) -> str:
    """The folded character, of length 1 so that offsets hold; NUL for an invisible one."""
    folded = fold(char) or "\0"
    return folded if len(folded) == 1 else next(filter(str.isalnum, folded), folded[0])


_ALIGNED = LazyTable(_one_for_one)
_SPAN = re.compile(
    r"([\u3400-\u9fff]+)|([a-z0-9](?:[a-z0-9\0_.@:/?=&%#+-]*[a-z0-9])?\0*)|[^\u3400-\u9fffa-z0-9]+"
)


@lru_cache(maxsize=2**10)
def draft_of(text: str, terms: tuple[str, ...]) -> Draft:
    """If no term occurs in the text, its longest words are taken for the key terms."""
    words: list[Word] = []
    aligned = text.translate(_ALIGNED)
    sounds = sounds_of(aligned)
    keys = [term for term in terms if term and is_han(term[0])]
    for span in _SPAN.finditer(aligned):
        at = span.start()
        if not span[1]:
            words.append(Word((text[at : span.end()],), Kind.LITERAL if span[2] else Kind.MARK))
            continue
        for plain in _words(span[1], keys):
            end = at + len(plain)
            kind = Kind.KEY if plain in keys else Kind.WORD
            words.append(Word(tuple(text[at:end]), kind, plain, tuple(sounds[at:end])))
            at = end
    if not any(word.kind == Kind.KEY for word in words):
        chinese = [at for at, word in enumerate(words) if word.chinese]
        for at in sorted(chinese, key=lambda at: -len(words[at].plain))[:GUESSED_KEYS]:
            words[at] = words[at]._replace(kind=Kind.KEY)
    return tuple(words)


def _words(chars: str, keys: Sequence[str]) -> list[str]:
    """Cuts at the key terms first, which the segmenter may not know."""
    for key in keys:
        if key in chars:
            first, *rest = (_words(part, keys) for part in chars.split(key))
            return first + [word for words in rest for word in (key, *words)]
    return rjieba.cut(chars, False) if chars else []
