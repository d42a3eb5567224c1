"""Finds a source's characters in one reading of a rewrite, by sound, shape and position.

A character counts only as part of a run: neighbours in the source that are also close together
in the reading, too many and too close for chance. Sets of positions are bit masks.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from common.views.characters import LazyTable, is_han
from common.views.pinyin import is_content
from common.views.resemblance import NUMERALS, pictured, shapes, toned_sounds, toneless
from common.views.syllables import cut_typed, possible_sounds

# What a recovered character is worth, by what was written for it.
SAME, ALIKE, INITIAL = 1.0, 0.9, 0.5
# What is left of that worth when the character has moved.
DISPLACED = 0.8
# A run counts when the odds against chance reach this share of the reading's length, which two
# adjacent characters do unless they recur, or reach the ceiling.
ODDS_PER_POSITION = 0.45
ENOUGH_ODDS = 80
# Repetitive text has poor odds however well it matches.
LONG_RUN = 12
# In a shorter reading every order is likely, and nothing would ever count.
MIN_POSITIONS = 16
MAX_SKIPPED = 2

_CONTENT = LazyTable(lambda char: char if is_content(char) else "")
_LETTERS = re.compile(r"([a-z]{2,48})")


def units_of(folded: str) -> list[str]:
    """Characters, emoji and typed syllables, without separators."""
    units: list[str] = []
    for index, part in enumerate(_LETTERS.split(folded.translate(_CONTENT))):
        units += cut_typed(part) if index % 2 else part
    return units


@lru_cache(maxsize=2**16)
def _likenesses(unit: str) -> frozenset[str]:
    """Sounds and shapes. Two units may stand for each other when these sets meet."""
    chars = NUMERALS[0][int(unit)] if unit in "0123456789" else pictured(unit)
    sounds = possible_sounds(unit).union(*map(possible_sounds, chars))
    return sounds | shapes(unit) if is_han(unit[0]) else sounds


@lru_cache(maxsize=2**14)
def _initials(unit: str) -> tuple[str, ...]:
    readings = toned_sounds(unit)[:2] if len(unit) == 1 else []
    return tuple({toneless(sound)[0] for sound in readings})


class Reading:
    def __init__(self, folded: str, source_units: int) -> None:
        units = units_of(folded)
        # Without filler to step over, a wide gap means that the order is lost.
        self._padded = len(units) >= 1.5 * source_units
        self._size = max(len(units), MIN_POSITIONS)
        self._same: dict[str, int] = defaultdict(int)
        for position, unit in enumerate(units):
            self._same[unit] |= 1 << position
        self._alike: dict[str, int] = defaultdict(int)
        for unit, positions in self._same.items():
            for likeness in _likenesses(unit):
                self._alike[likeness] |= positions

    def recover(self, wanted: Sequence[str], doubt: float) -> list[float]:
        """What each wanted unit is worth here, 0 if absent. `doubt` multiplies the odds needed."""
        needed = doubt * min(ODDS_PER_POSITION * self._size, ENOUGH_ODDS)
        worth = [0.0] * len(wanted)
        places = {unit: self._places(unit) for unit in set(wanted)}
        start = 0
        while start < len(wanted):
            found, odds = self._run(wanted, places, start)
            # A source of a few characters cannot reach the usual odds.
            whole = len(found) == len(wanted) and odds >= 3 ** (len(wanted) - 1)
            if odds >= needed or whole or sum(found) >= LONG_RUN:
                if start and not self._padded:
                    found[0] *= DISPLACED
                worth[start : start + len(found)] = found
                start += len(found)
            else:
                start += 1
        return worth

    def _places(self, unit: str) -> tuple[int, int, int]:
        """Where the unit is; where it or its like is; where those or its initial are."""
        same = alike = self._same.get(unit, 0)
        for likeness in _likenesses(unit):
            alike |= self._alike.get(likeness, 0)
        loose = alike
        for initial in _initials(unit):
            loose |= self._same.get(initial, 0)
        return same, alike, loose

    def _run(
        self, wanted: Sequence[str], places: dict[str, tuple[int, int, int]], start: int
    ) -> tuple[list[float], float]:
        """The worth of each unit in the run that begins at `start`, and its odds against chance."""
        same, alike, ends = first = places[wanted[start]]
        if not ends:
            return [], 0.0
        found = [SAME if same else ALIKE if alike else INITIAL]
        odds, skipped = 1.0, 0
        for at in range(start + 1, len(wanted)):
            same, alike, loose = places[wanted[at]]
            reach, width = ends << 1, 1
            if not reach & alike and loose:
                near = reach | ends << 2 | ends << 3 | ends >> 1
                far = near | near << 3 | ends >> 2 if self._padded else 0
                if near & same or (near & alike and not reach & loose):
                    reach, width = near, 4
                elif not reach & loose:
                    reach, width = (near, 4) if near & loose else (far & alike, 9)
            if not reach & loose:
                resumes = at + 1 < len(wanted) and ends << 2 & places[wanted[at + 1]][1]
                if skipped == MAX_SKIPPED or (same and not resumes):
                    break
                skipped += 1
                ends |= ends << 1
                continue
            if reach & same:
                value, candidates = SAME, same
            else:
                value, candidates = (ALIKE, alike) if reach & alike else (INITIAL, loose)
            ends = reach & candidates
            if width > 1 and not self._padded:
                value *= DISPLACED
            if len(found) == 1:
                found[0], rivals = _origin(first, ends)
                # A doubled character, as in 宝宝, is not its own rival.
                odds /= rivals / 2 if wanted[at] == wanted[start] else rivals
            if odds < 1e9:
                odds *= self._size / (candidates.bit_count() * width * (1 + 2 * skipped))
            found += [0.0] * skipped + [value] if skipped else [value]
            skipped = 0
        return found, odds


def _origin(first: tuple[int, int, int], second: int) -> tuple[float, int]:
    """What a run's first unit is worth, given where its second is, and how many rivals it had."""
    around = second >> 1 | second >> 2 | second >> 3 | second << 1
    around |= around >> 3 | second << 2
    same, alike, loose = first
    if around & same:
        return SAME, same.bit_count()
    return (ALIKE, alike.bit_count()) if around & alike else (INITIAL, loose.bit_count())
