"""Turns the readings of many texts into one packed sequence."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from common.models.compact.codes import CodeTable, plain_codes
from common.models.compact.readings import Reading, Way
from common.models.compact.stretches import Gap, Indices, counting, find_stretches
from common.views.text import fold

T = TypeVar("T", bound=np.generic)

# Blank positions after each reading; as many as a feature reaches.
MARGIN = 2


def _gap_of(char: str) -> Gap:
    plain = fold(char)
    if plain and plain in "\n。!?;":
        return Gap.SENTENCE
    return Gap.CLAUSE if plain and plain in ' ,:、~…"“”()[]【】「」' else Gap.NONE


_gaps_of = CodeTable(_gap_of)


@dataclass(frozen=True, slots=True)
class Encoded:
    """Every reading of `count` texts, end to end. The arrays have one entry a position.

    `reading_of` and `owners` give the reading and the text. A blank position has 0 for its
    character and its sound. `mended` has two columns: whether the unit was written otherwise,
    and whether something before it was left out or moved.
    """

    count: int
    readings: Sequence[Reading]
    characters: Indices
    sounds: Indices
    reading_of: Indices
    owners: Indices
    mended: NDArray[np.bool_]
    stretches: Indices
    # Where each stretch starts and ends in the transcripts, joined with a blank after each.
    spans: tuple[Indices, Indices]


def encode(
    readings: Sequence[Reading], characters: Mapping[str, int], sounds: Mapping[str, int]
) -> Encoded:
    """`characters` and `sounds` give table rows from 2 up; 1 is the unknown."""
    views = [reading.view for reading in readings]
    sizes = _array(len(view.units) for view in views)
    owners, ways = _array(r.owner for r in readings), _array(r.way for r in readings)
    firsts = (sizes + MARGIN).cumsum() - sizes - MARGIN
    reading_of = np.arange(len(readings)).repeat(sizes + MARGIN)
    places = firsts.repeat(sizes) + counting(sizes)

    def spread(of_units: NDArray[T]) -> NDArray[T]:
        of_positions = np.zeros((len(reading_of), *of_units.shape[1:]), of_units.dtype)
        of_positions[places] = of_units
        return of_positions

    joined = "".join(reading.transcript.text + " " for reading in readings)
    ends = _array(len(reading.transcript.text) + 1 for reading in readings).cumsum()
    shifts = np.append(0, ends)
    starts = shifts[:-1].repeat(sizes) + _array(chain.from_iterable(v.starts for v in views))
    stretches = find_stretches(firsts, sizes, ways, spread(_gaps(joined, starts)))
    first, last, opening, closing, _ = stretches
    offsets, own = spread(starts), reading_of[first]
    return Encoded(
        count=int((ways == Way.WRITTEN).sum()),
        readings=readings,
        characters=spread(_rows(characters, (view.units for view in views))),
        sounds=spread(_rows(sounds, (view.sounds for view in views))),
        reading_of=reading_of,
        owners=owners[reading_of],
        mended=spread(_mended(readings, joined, starts, shifts[owners].repeat(sizes), sizes)),
        stretches=stretches,
        spans=(
            np.where(opening == Gap.EDGE, shifts[own], offsets[first]),
            np.where(closing == Gap.EDGE, ends[own] - 1, offsets[last]),
        ),
    )


def _array(numbers: Iterable[int]) -> Indices:
    return np.fromiter(numbers, np.int64)


def _rows(table: Mapping[str, int], keys: Iterable[list[str]]) -> Indices:
    return _array(map(table.get, chain.from_iterable(keys), repeat(1)))


def _gaps(joined: str, starts: Indices) -> Indices:
    """The strongest punctuation before each unit."""
    marks, gaps = _gaps_of(joined), np.zeros(len(starts) + 1, np.int64)
    for gap in (Gap.CLAUSE, Gap.SENTENCE):
        gaps[np.searchsorted(starts, np.flatnonzero(marks == gap))] = gap
    return gaps[:-1]


def _mended(
    readings: Sequence[Reading], joined: str, starts: Indices, texts: Indices, sizes: Indices
) -> NDArray[np.bool_]:
    """For each unit, `starts` says where it stands in `joined`, and `texts` where its text does."""
    origins = _array(chain.from_iterable((*r.transcript.starts, 0) for r in readings))
    written_at = texts + origins[starts]
    letters = "".join(_initials(reading.view.units) for reading in readings)
    respelt = plain_codes(joined)[written_at] != plain_codes(letters)
    moved = (np.diff(written_at - starts, prepend=0) != 0) & (counting(sizes) > 0)
    return np.column_stack([respelt, moved])


def _initials(units: list[str]) -> str:
    joined = "".join(units)
    return joined if len(joined) == len(units) else "".join([unit[0] for unit in units])
