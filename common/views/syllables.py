"""Toneless syllables for characters, phrases and typed pinyin."""

import re
from functools import cache, lru_cache

from pypinyin import Style, lazy_pinyin, pinyin
from pypinyin.constants import PHRASES_DICT, PINYIN_DICT
from pypinyin.contrib.tone_convert import to_normal

from common.views.characters import LazyTable, emoji_name, is_emoji, is_han
from common.views.lexicon import Lexicon

LONGEST_SYLLABLE = 6
# Runs are cut at this length, which bounds the cache of `cut_typed`.
TYPED_RUN = re.compile(r"[a-z]{2,48}")


def _sound_alone(char: str) -> str:
    if is_emoji(char):
        char = emoji_name(char)[:1] or char
    return lazy_pinyin(char)[0] if is_han(char) else char


_SOUNDS = LazyTable(_sound_alone)


@cache
def all_syllables() -> frozenset[str]:
    toned = {readings.partition(",")[0] for readings in PINYIN_DICT.values()}
    return frozenset(s for s in map(to_normal, toned) if s.isascii() and set(s) & set("aeiouv"))


def sounds_of(chars: str) -> list[str]:
    """One sound a character, chosen by the longest phrase around it (银行, 行走).

    This is pypinyin's own choice, made here because its segmenter is slow.
    """
    sounds = list(map(_SOUNDS.__getitem__, map(ord, chars)))
    for start, end in _phrases().matches(chars):
        sounds[start:end] = _phrase_sounds(chars[start:end])
    return sounds


@cache
def _phrases() -> Lexicon:
    return Lexicon(PHRASES_DICT)


@cache
def _phrase_sounds(phrase: str) -> list[str]:
    return [_toneless(readings[0]) for readings in PHRASES_DICT[phrase]]


_toneless = cache(to_normal)


@lru_cache(maxsize=2**16)
def cut_typed(letters: str) -> tuple[str, ...]:
    """Cuts letters into as few syllables as possible, leaving single letters where none fits."""
    syllables = all_syllables()
    costs = [0.0] * (len(letters) + 1)
    sizes = [1] * len(letters)
    for start in reversed(range(len(letters))):
        costs[start] = costs[start + 1] + 1.5
        for size in range(2, min(LONGEST_SYLLABLE, len(letters) - start) + 1):
            # Within a word a syllable rarely starts with a vowel: "fangan" is fan gan.
            cost = costs[start + size] + (1.2 if letters[start] in "aeo" else 1.0)
            if cost <= costs[start] and letters[start : start + size] in syllables:
                costs[start], sizes[start] = cost, size
    pieces, start = [], 0
    while start < len(letters):
        pieces.append(letters[start : start + sizes[start]])
        start += sizes[start]
    return tuple(pieces)


def is_pinyin(letters: str) -> bool:
    """Whether it is two syllables or more, with no letter left over."""
    pieces = cut_typed(letters)
    return all_syllables().issuperset(pieces) and sum(len(piece) > 1 for piece in pieces) > 1


@cache
def blurred(sound: str) -> str:
    """Merges what many speakers and typists do not tell apart: zh and z, n and l, -ng and -n."""
    return re.sub(r"(?<=[zcs])h|(?<=n)g$", "", re.sub(r"^n", "l", sound))


@cache
def possible_sounds(unit: str) -> frozenset[str]:
    """Every blurred sound that a character, an emoji or a typed syllable may stand for."""
    chars = (emoji_name(unit) or unit) if is_emoji(unit) else unit
    if not is_han(chars[0]):
        return frozenset([blurred(unit)])
    readings = pinyin(list(chars), style=Style.NORMAL, heteronym=True)
    return frozenset(blurred(sound) for sounds in readings for sound in sounds)
