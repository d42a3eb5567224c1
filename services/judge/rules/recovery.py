"""Finds a source's characters in one reading of a rewrite, by sound, shape and position.

A character counts only as part of a run: neighbours in the source that are also close together
in the reading, too many and too close for chance. Sets of positions are bit masks.
"""

import math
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
# In nats: a run this unlikely is taken for real.
MIN_EVIDENCE = 2.4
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
    readings = toned_sounds(unit) if len(unit) == 1 else []
    return tuple({toneless(sound)[0] for sound in readings})


class Reading:
    def __init__(self, folded: str) -> None:
        units = units_of(folded)
        self._size = max(len(units), MIN_POSITIONS)
        self._same: dict[str, int] = defaultdict(int)
        for position, unit in enumerate(units):
            self._same[unit] |= 1 << position
        self._alike: dict[str, int] = {}

    def recover(self, wanted: Sequence[str]) -> list[float]:
        """What each wanted unit is worth in this reading, 0 if it is not there."""
        worth = [0.0] * len(wanted)
        places = {unit: self._places(unit) for unit in set(wanted)}
        start = 0
        while start < len(wanted):
            # A run may begin at a stand-in even though the character itself occurs elsewhere.
            found, evidence = self._run(wanted, places, start)
            if evidence >= MIN_EVIDENCE or len(found) == len(wanted):
                worth[start : start + len(found)] = found
                start += len(found)
            else:
                start += 1
        return worth

    def _places(self, unit: str) -> tuple[int, int, int]:
        """Where the unit is; where it or its like is; where those or its initial are."""
        if not self._alike:
            for written, positions in self._same.items():
                for likeness in _likenesses(written):
                    self._alike[likeness] = self._alike.get(likeness, 0) | positions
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
        """The worth of each unit in the run that begins at `start`, and the evidence for it."""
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
                far = near | near << 3 | ends >> 2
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
            if len(found) == 1:
                found[0], rivals = _origin(first, ends)
                odds /= rivals
            if odds < 1e9:
                odds *= self._size / (candidates.bit_count() * width * (1 + 2 * skipped))
            found += [0.0] * skipped + [value] if skipped else [value]
            skipped = 0
        return found, math.log(odds)


def _origin(first: tuple[int, int, int], second: int) -> tuple[float, int]:
    """What a run's first unit is worth, given where its second is, and how many rivals it had."""
    around = second >> 1 | second >> 2 | second >> 3 | second << 1
    around |= around >> 3 | second << 2
    same, alike, loose = first
    if around & same:
        return SAME, same.bit_count()
    return (ALIKE, alike.bit_count()) if around & alike else (INITIAL, loose.bit_count())
