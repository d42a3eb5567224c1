"""Fits the speller to a lineage's rows, a dictionary, and what looks or sounds alike."""

import string
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from common.domain.example import STARTER_DATASET
from common.domain.policy import BENIGN
from common.domain.response import Lesson
from common.models.compact.settings import CompactSettings
from common.models.compact.speller import FIRST_SYMBOL, PER_NAT, RANKS, Spelling, Symbols
from common.models.compact.stretches import Indices
from common.models.compact.written import MAX_ROW_CHARS, MAX_ROWS_OF_LABEL, at_most
from common.views import resemblance
from common.views.characters import is_han
from common.views.pinyin import pinyin_view
from common.views.stand_ins import StandIns
from common.views.syllables import all_syllables, blurred
from common.views.text import fold

Floats = NDArray[np.float64]

CANDIDATES = 16
# A disguised text is likelier than others to be a violation, so violations count for more.
VIOLATION_WEIGHT, STARTER_VIOLATION_WEIGHT = 3.0, 1.0
# A dictionary word counts as this share of a power of its frequency.
WORD_WEIGHT, WORD_POWER = 0.04, 0.75
# Taken off each pair's count. One that is seen once is not counted at all.
DISCOUNT = 0.7
SMOOTHING, LEAST_SMOOTHING, LEAST_COUNT = 3.0, 3.0, 0.05

# How unlikely each way of writing a character is, in nats.
BY_SOUND, BY_NEAR_SOUND, BY_SHAPE, BY_SOUND_AND_SHAPE = 4.0, 7.5, 4.5, 2.5
# Pinyin always stands for a character, and a digit seldom does.
EXTRA_IF_TYPED, EXTRA_IF_DIGIT = -3.0, 2.5
_IMPOSSIBLE = -3000
_EVERYDAY_NUMERALS = dict(zip(string.digits, resemblance.NUMERALS[0], strict=True))


def fit_spelling(
    symbols: Symbols, lessons: Sequence[Lesson], stand_ins: StandIns, settings: CompactSettings
) -> Spelling:
    singles, first, second, together = _counts(symbols, lessons, stand_ins)
    size = len(symbols.names)
    common = np.argsort(-singles, kind="stable")[: RANKS - 1]
    ranks = np.zeros(size, np.int32)
    ranks[common] = np.arange(1, RANKS)
    # Witten-Bell: the more kinds of symbol follow one, the likelier a new kind is.
    unseen = SMOOTHING * np.bincount(first, together.clip(max=1), size) + LEAST_SMOOTHING
    chances = singles / singles.sum()
    alone = np.log(chances * unseen / (np.bincount(first, together, size) + unseen))
    bonus = (PER_NAT * np.log1p(together / (unseen[first] * chances[second]))).round()
    known = (ranks[first] > 0) & (ranks[second] > 0) & (bonus > 2)

    written, meant, costs = _confusions(symbols, common, settings)
    order = np.lexsort((costs - np.log(chances[meant]), written))
    written, meant, costs = written[order], meant[order], costs[order]
    places = 1 + np.arange(len(written)) - np.searchsorted(written, written)
    room = places < CANDIDATES
    candidates = symbols.merged[:, None].repeat(CANDIDATES, axis=1).astype(np.int32)
    scores = np.full(candidates.shape, _IMPOSSIBLE, np.int16)
    scores[:, 0] = PER_NAT * alone[symbols.merged]
    candidates[written[room], places[room]] = meant[room]
    scores[written[room], places[room]] = PER_NAT * (alone[meant] - costs)[room]

    words = set((first * size + second)[known & (bonus > PER_NAT)].tolist())
    splits = _splits(symbols, common) if settings.image_view else {}
    # The last entry matches nothing, and gives a search somewhere to end.
    halves = [*sorted(splits.keys() - words), size**2]
    return Spelling(
        ranks=ranks,
        meant=candidates,
        scores=scores,
        pairs=(ranks[first] * RANKS + ranks[second])[known],
        bonus=bonus[known].astype(np.uint8),
        halves=np.array(halves),
        wholes=np.array([splits.get(key, 0) for key in halves]),
    )


def _counts(
    symbols: Symbols, lessons: Sequence[Lesson], stand_ins: StandIns
) -> tuple[Floats, Indices, Indices, Floats]:
    """The weight of each symbol; then each pair's two symbols and its weight."""
    lessons, words = at_most(MAX_ROWS_OF_LABEL, lessons), _words()
    texts = [pinyin_view(lesson.text[:MAX_ROW_CHARS], stand_ins).units for lesson in lessons]
    packed, size = symbols.merged[symbols.packed([*texts, *words])], len(symbols.names)
    lengths = [len(text) + 1 for text in (*texts, *words)]
    weights = np.repeat([*map(_weight, lessons), *words.values()], lengths)
    singles = np.bincount(packed, weights * (packed >= FIRST_SYMBOL), size) + LEAST_COUNT
    inside = np.flatnonzero(np.minimum(packed[:-1], packed[1:]) >= FIRST_SYMBOL)
    pairs, which = np.unique(packed[inside] * size + packed[inside + 1], return_inverse=True)
    in_rows = inside < sum(lengths[: len(texts)])
    seen = np.bincount(which, in_rows)
    kept = np.where(seen > 1, 1 - DISCOUNT / seen.clip(min=1), 0)
    together = np.bincount(which, weights[inside] * np.where(in_rows, kept[which], 1))
    return singles.astype(float), pairs // size, pairs % size, together.astype(float)


def _weight(lesson: Lesson) -> float:
    if lesson.label == BENIGN:
        return 1.0
    return STARTER_VIOLATION_WEIGHT if lesson.dataset == STARTER_DATASET else VIOLATION_WEIGHT


@cache
def _words() -> dict[str, float]:
    words = (word for word in resemblance.dictionary() if all(map(is_han, word)))
    return {word: WORD_WEIGHT * resemblance.frequency(word) ** WORD_POWER for word in words}


def _confusions(
    symbols: Symbols, common: Indices, settings: CompactSettings
) -> tuple[Indices, Indices, Floats]:
    """What is written, what it may stand for, and the cost."""
    characters = [name for at in common if len(name := symbols.names[at]) == 1 and is_han(name)]
    heard, nearly_heard, seen = (defaultdict[str, list[int]](list) for _ in range(3))
    for char in characters:
        number, sounds = symbols.numbers[char], _sounds(char) if settings.pinyin_view else ()
        for at, sound in enumerate(sounds):
            heard[sound] += [number] * (at == 0)
            nearly_heard[blurred(sound)].append(number)
        for other in resemblance.written_like(char) if settings.image_view else ():
            seen[fold(other)].append(number)
    for numeral in "".join(resemblance.NUMERALS):
        seen[numeral].append(symbols.numbers["0"])

    @cache
    def by_sound(sounds: tuple[str, ...]) -> dict[int, float]:
        near = {at: BY_NEAR_SOUND for sound in sounds for at in nearly_heard[blurred(sound)]}
        return near | dict.fromkeys(heard[sounds[0]] if sounds else (), BY_SOUND)

    written: list[int] = []
    meant: list[int] = []
    costs: list[float] = []
    extra = np.zeros(len(symbols.names))
    for name, number in symbols.numbers.items():
        options = by_sound(_sounds(name))
        if alike := seen.get(name):
            options = options | {a: BY_SOUND_AND_SHAPE if a in options else BY_SHAPE for a in alike}
        written += [number] * len(options)
        meant += options
        costs += options.values()
        extra[number] = EXTRA_IF_TYPED * (len(name) > 1) + EXTRA_IF_DIGIT * (name in string.digits)
    froms, tos = np.array(written, np.int64), np.array(meant, np.int64)
    other = froms != tos
    return froms[other], tos[other], (np.array(costs) + extra[froms])[other]


def _sounds(name: str) -> tuple[str, ...]:
    """The two usual readings."""
    if name in all_syllables():
        return (name,)
    toned = resemblance.toned_sounds(_EVERYDAY_NUMERALS.get(name, name))
    return tuple(dict.fromkeys(map(resemblance.toneless, toned)))[:2]


def _splits(symbols: Symbols, common: Indices) -> dict[int, int]:
    """Where two characters split alike, the commoner one."""
    table: dict[int, int] = {}
    for whole in common.tolist():
        for parts in resemblance.splits(symbols.names[whole]):
            numbers = [symbols.numbers.get(part, 0) for part in fold(parts)]
            if len(numbers) == 2 and all(numbers):
                table.setdefault(numbers[0] * len(symbols.names) + numbers[1], whole)
    return table
