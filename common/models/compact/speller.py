"""Finds the likeliest plain characters behind homophones, look-alikes, pinyin and split ones."""

import string
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise, repeat

import numpy as np
from numpy.typing import NDArray

from common.models.compact.stretches import Indices
from common.views.characters import is_han
from common.views.pinyin import PinyinView
from common.views.transcript import Transcript

# Symbol 0 ends a text, and 1 is the unknown.
FIRST_SYMBOL = 2
# Scores are whole numbers, with this many to a nat.
PER_NAT = 8
# Pairs are known among this many of the commonest symbols. Rank 0 stands for all the others.
RANKS = 4096
# A unit whose pairs with both its neighbours are this much likelier than chance is left alone.
SETTLED_FROM = 1 * PER_NAT
# A separator between such a pair stands inside a word.
JOINED_FROM = 3 * PER_NAT
SWAPPED_FROM = 4 * PER_NAT
# In a longer text, one doubtful unit is a slip or a rare name, and not worth another reading.
SLIP_FROM = 16
# Two neighbours may be written the other way round, at this cost.
TURN_COST = 2 * PER_NAT
_GONE = -1


@dataclass(frozen=True)
class Spelling:
    """A language model of pairs, and what each symbol may be written for.

    `meant` and `scores` are [symbols, candidates]; the first candidate is the symbol itself.
    `pairs` are two ranks in one number, and each has its `bonus` over chance. `halves` are two
    symbols in one number, in ascending order, and each may be written for one of the `wholes`.
    """

    ranks: NDArray[np.int32]
    meant: NDArray[np.int32]
    scores: NDArray[np.int16]
    pairs: NDArray[np.int32]
    bonus: NDArray[np.uint8]
    halves: Indices
    wholes: Indices


class Symbols:
    """Numbers the units of pinyin views."""

    def __init__(self, characters: str, syllables: Sequence[str]) -> None:
        self.names = ["", "", *characters, *(s for s in syllables if len(s) > 1)]
        self.numbers = {name: at for at, name in enumerate(self.names) if name}
        # Which digit it is says nothing about its neighbours.
        self.merged = np.arange(len(self.names))
        self.merged[[self.numbers[digit] for digit in string.digits]] = self.numbers["0"]
        self.movable = np.array([len(name) == 1 and is_han(name) for name in self.names])

    def packed(self, texts: Sequence[Sequence[str]]) -> Indices:
        """End to end, with a 0 after each."""
        numbered = (chain(map(self.numbers.get, units, repeat(1)), [0]) for units in texts)
        return np.fromiter(chain.from_iterable(numbered), np.int64)


class Speller:
    def __init__(self, symbols: Symbols, spelling: Spelling) -> None:
        self.symbols, self.spelling = symbols, spelling

    def respell(self, texts: Sequence[tuple[Transcript, PinyinView]]) -> list[Transcript]:
        """One that needs no change is given back as it is."""
        written = self.symbols.packed([view.units for _, view in texts])
        meant = self._restored(written)
        corrections = np.where(meant != self.symbols.merged[written], meant, 0).tolist()
        present = np.flatnonzero(meant != _GONE)
        joined = meant == _GONE
        joined[present[1:]] = self.pair_bonus(meant[present])[:-1] >= JOINED_FROM
        found, first = [], 0
        for transcript, view in texts:
            own = slice(first, first + len(view.units))
            if len(view.units) - corrections[own].count(0) > (len(view.units) > SLIP_FROM):
                transcript = self._rewritten(
                    transcript, view, corrections[own], joined[own].tolist()
                )
            found.append(transcript)
            first = own.stop + 1
        return found

    def may_stand_for(self, units: Sequence[str], plain: Sequence[str]) -> NDArray[np.bool_]:
        """Whether each unit may be a way to write one of the `plain` ones."""
        among = np.zeros(len(self.symbols.names), bool)
        among[self.symbols.merged[self.symbols.packed([plain])]] = True
        return among[self.spelling.meant[self.symbols.packed([units])[:-1]]].max(axis=1)

    def _rewritten(
        self, written: Transcript, view: PinyinView, corrections: list[int], joined: list[bool]
    ) -> Transcript:
        pieces: list[str] = []
        starts: list[int] = []
        ends: list[int] = []
        done = 0

        def copy_until(last: int) -> None:
            pieces.append(written.text[done:last])
            starts.extend(written.starts[done:last])
            ends.extend(written.ends[done:last])

        rows = zip(view.units, view.starts, view.ends, corrections, joined, strict=True)
        for unit, start, end, correction, inside_word in rows:
            # Typed pinyin is spaced, and characters are not.
            spacing = correction and written.text[done:start].isspace()
            if start > done and not (inside_word or spacing):
                copy_until(start)
            if correction == _GONE:
                ends[-1] = written.ends[end - 1]
            else:
                piece = self._name(correction, unit) if correction else unit
                pieces.append(piece)
                starts += [written.starts[start]] * len(piece)
                ends += [written.ends[end - 1]] * len(piece)
            done = end
        copy_until(len(written.text))
        return Transcript("".join(pieces), starts, ends)

    def _name(self, symbol: int, unit: str) -> str:
        name = self.symbols.names[symbol]
        return str(int(unicodedata.numeric(unit[0], 0))) if name == "0" else name

    def _restored(self, written: Indices) -> Indices:
        """The second half of a split character is `_GONE`."""
        halves, keys = (
            self.spelling.halves,
            written * len(self.symbols.names) + np.roll(written, -1),
        )
        places = np.searchsorted(halves, keys).clip(max=len(halves) - 1)
        split = halves[places] == keys
        split &= ~np.roll(split, 1)
        kept = ~np.roll(split, 1)
        restored = np.full(len(written), _GONE)
        whole = np.where(split, self.spelling.wholes[places], written)[kept]
        restored[kept] = self._unswapped(self._likeliest(whole))
        return restored

    def _unswapped(self, written: Indices) -> Indices:
        """Neighbours change places where that makes far more sense, and no digit moves."""
        before, first, second, after = (
            np.roll(self.spelling.ranks[written], 1 - at) for at in range(4)
        )

        def sense(*ranks: NDArray[np.int32]) -> Indices:
            return np.sum([self._bonus[a * RANKS + b] for a, b in pairwise(ranks)], 0, np.int64)

        gain = sense(before, second, first, after) - sense(before, first, second, after)
        movable = self.symbols.movable[written]
        gain *= movable & np.roll(movable, -1) & (sense(second, first) > sense(first, second))
        best = (gain > np.roll(gain, 1)) & (gain >= np.roll(gain, -1))
        swapped = np.flatnonzero(best & (gain >= SWAPPED_FROM))
        order = np.arange(len(written))
        order[swapped], order[swapped + 1] = swapped + 1, swapped
        return written[order]

    def _likeliest(self, written: Indices) -> Indices:
        """Viterbi's path through each run of doubtful units, all runs a step at a time."""
        meant, ranks = self.spelling.meant, self.spelling.ranks
        plain, ending = self.symbols.merged[written], written == 0
        after = self.pair_bonus(plain) > SETTLED_FROM
        before = np.roll(after, 1)
        settled = (before | np.roll(ending, 1)) & (after | np.roll(ending, -1)) & (before | after)
        doubtful = np.flatnonzero(~settled & ~ending)
        if not len(doubtful):
            return plain
        opens = np.diff(doubtful, prepend=-2) > 1
        closes, order = np.roll(opens, -1), np.arange(len(doubtful))
        depths = order - np.maximum.accumulate(order * opens)
        steps = np.split(depths.argsort(kind="stable"), np.bincount(depths).cumsum()[:-1])[1:]

        options = ranks[meant[written[doubtful]]]
        best = self.spelling.scores[written[doubtful]].astype(np.int32)
        best[opens] += self._bonus[ranks[plain[doubtful[opens] - 1], None] * RANKS + options[opens]]
        best[closes] += self._bonus[
            options[closes] * RANKS + ranks[plain[doubtful[closes] + 1], None]
        ]
        came_from = np.zeros(options.shape, np.int8)
        for step in steps:
            pairs = options[step, :, None] + RANKS * options[step - 1, None, :]
            paths = self._either_way.take(pairs) + best[step - 1, None, :]
            came_from[step] = choices = paths.argmax(axis=2)
            best[step] += np.take_along_axis(paths, choices[..., None], axis=2)[..., 0]
        chosen = best.argmax(axis=1)
        for step in reversed(steps):
            chosen[step - 1] = came_from[step, chosen[step]]
        plain[doubtful] = meant[written[doubtful], chosen]
        return plain

    def pair_bonus(self, symbols: Indices) -> NDArray[np.uint8]:
        """Of each with the next."""
        ranks = self.spelling.ranks[symbols]
        return self._bonus[ranks * RANKS + np.roll(ranks, -1)]

    @cached_property
    def _either_way(self) -> NDArray[np.uint8]:
        """Neighbours may be swapped as well as respelt, and are swapped back afterwards."""
        table, (first, second) = self._bonus.copy(), np.divmod(self.spelling.pairs, RANKS)
        turned = (self.spelling.bonus.astype(int) - TURN_COST).clip(min=0)
        table[second * RANKS + first] = np.maximum(table[second * RANKS + first], turned)
        return table

    @cached_property
    def _bonus(self) -> NDArray[np.uint8]:
        table = np.zeros(RANKS**2, np.uint8)
        table[self.spelling.pairs] = self.spelling.bonus
        return table
