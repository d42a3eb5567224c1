"""Puts a source's own words back where a rewrite has split, drawn or translated them."""

import re
from collections import defaultdict
from functools import cached_property, lru_cache

import rjieba

from common.views.characters import is_han
from common.views.resemblance import pictures, splits, translations
from common.views.syllables import possible_sounds
from common.views.text import fold

# Bounds the passes over a rewrite, however long its source.
MAX_STAND_INS = 400

_ENGLISH = re.compile(r"[a-z]{2,}")


class Restorer:
    """For one folded source and its key terms."""

    def __init__(self, source: str, terms: tuple[str, ...]) -> None:
        self._source = source
        self._own_english = set(_ENGLISH.findall(source))
        self._words = dict.fromkeys([*terms, *rjieba.cut(source, False)])
        pieces = dict.fromkeys([*self._words, *source])
        self._stand_ins = [pair for piece in pieces for pair in _stand_ins(piece)][:MAX_STAND_INS]

    def __call__(self, folded: str) -> str:
        for written, meant in self._stand_ins:
            if written in folded and written not in self._source:
                folded = folded.replace(written, meant)
        return _ENGLISH.sub(self._translate, folded)

    def _translate(self, match: re.Match[str]) -> str:
        word = match[0]
        if word in self._own_english:
            return word
        meant = self._meanings.get(word) or self._meanings.get(_stem(word))
        if not meant:
            return word
        # "fan" may be English or pinyin, so both readings stay.
        return meant if self._sounds.isdisjoint(possible_sounds(word)) else word + meant

    @cached_property
    def _sounds(self) -> frozenset[str]:
        return frozenset().union(*map(possible_sounds, set(self._source)))

    @cached_property
    def _meanings(self) -> dict[str, str]:
        meanings: dict[str, str] = defaultdict(str)
        for word in self._words:
            for english in _english_words(word):
                meanings[english] += word if len(meanings[english]) < 6 else ""
        return meanings


@lru_cache(maxsize=2**16)
def _stand_ins(piece: str) -> tuple[tuple[str, str], ...]:
    written = [*pictures(piece), *(splits(piece) if len(piece) == 1 else ())]
    return tuple((fold(form), piece) for form in written if fold(form) != piece)


@lru_cache(maxsize=2**16)
def _english_words(word: str) -> frozenset[str]:
    if not is_han(word[0]):
        return frozenset()
    words = _ENGLISH.findall(" ".join(translations(word)).lower())
    return frozenset([*words, *map(_stem, words)])


@lru_cache(maxsize=2**14)
def _stem(word: str) -> str:
    return re.sub(r"(?<=...)(?:ing|ed|es|er|s|e)$", "", word)
