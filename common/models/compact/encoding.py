"""Turns the views of many texts into one packed sequence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np

from common.models.compact.stretches import Gap, Indices, counting, find_stretches
from common.views.characters import LazyTable, is_han
from common.views.layout import other_readings
from common.views.pinyin import PinyinView, pinyin_view
from common.views.stand_ins import StandIns
from common.views.text import fold

# Blank positions after each reading; as many as a feature reaches.
MARGIN = 2
# A text whose words are broken this often by emoji, digits or letters is also read without them.
INTERRUPTIONS = 3


def _gap_of(char: str) -> str:
    plain = fold(char)
    if plain and plain in "\n。!?;":
        return chr(Gap.SENTENCE)
    return chr(Gap.CLAUSE if plain and plain in ' ,:、~…"“”()[]【】「」' else Gap.NONE)


_GAPS = LazyTable(_gap_of)


@dataclass(frozen=True, slots=True)
class Encoded:
    """Every reading of every text, end to end. The arrays have one entry a position.

    `units` counts through the units of all `views`; `owners` gives the text. A blank position
    has 0 for its character and its sound.
    """

    texts: Sequence[str]
    views: list[PinyinView]
    characters: Indices
    sounds: Indices
    units: Indices
    owners: Indices
    stretches: Indices

    def written_spans(self) -> tuple[Indices, Indices]:
        """Where each stretch stands in the texts, joined with a blank after each.

        A stretch of an extra reading stands nowhere, and gets an empty span.
        """
        lengths = np.fromiter(map(len, self.texts), np.int64, len(self.texts))
        shifts = (lengths + 1).cumsum() - lengths - 1
        starts = np.fromiter(chain(*(view.starts for view in self.views), [0]), np.int64)
        offsets = starts[self.units] + shifts[self.owners]
        firsts, lasts, opening, closing, extra = self.stretches
        owners = self.owners[firsts]
        opens = np.where(opening == Gap.EDGE, shifts[owners], offsets[firsts])
        closes = np.where(closing == Gap.EDGE, (shifts + lengths)[owners], offsets[lasts])
        return opens, np.where(extra, opens, closes)


class Encoder:
    """`characters` and `sounds` give table rows from 2 up; 1 is the unknown."""

    def __init__(
        self,
        characters: Mapping[str, int],
        sounds: Mapping[str, int],
        stand_ins: StandIns,
        sees_layout: bool,
    ) -> None:
        self._sees_layout = sees_layout
        self._characters, self._sounds, self._stand_ins = characters, sounds, stand_ins
        self._spoken = _SpokenUnits()

    def encode(self, texts: Sequence[str]) -> Encoded:
        views = [pinyin_view(text, self._stand_ins) for text in texts]
        readings, owners = self._readings(texts, views)
        sizes = np.fromiter(map(len, readings), np.int64, len(readings))
        firsts = (sizes + MARGIN).cumsum() - sizes - MARGIN
        units = np.full(sizes.sum() + MARGIN * len(sizes), -1)
        units[np.repeat(firsts, sizes) + counting(sizes)] = list(chain.from_iterable(readings))
        extra = np.diff(owners, prepend=-1) == 0
        gaps = np.where(np.repeat(extra, sizes + MARGIN), Gap.NONE, _gaps(texts, views)[units])
        return Encoded(
            texts=texts,
            views=views,
            characters=_rows(self._characters, [view.units for view in views])[units],
            sounds=_rows(self._sounds, [view.sounds for view in views])[units],
            units=units,
            owners=np.repeat(owners, sizes + MARGIN),
            stretches=find_stretches(firsts, sizes, extra, gaps),
        )

    def _readings(
        self, texts: Sequence[str], views: Sequence[PinyinView]
    ) -> tuple[list[Sequence[int]], list[int]]:
        """Each order in which a text's units can be read, and which text that is."""
        readings: list[Sequence[int]] = []
        owners: list[int] = []
        first = 0
        for index, (text, view) in enumerate(zip(texts, views, strict=True)):
            others = other_readings(text, view) if self._sees_layout else []
            spoken = bytes(map(self._spoken.__getitem__, view.units))
            if spoken.count(b"\1\0") >= INTERRUPTIONS:
                others.append([at for at, heard in enumerate(spoken) if heard])
            readings.append(range(first, first + len(view.units)))
            readings += ([first + at for at in reading] for reading in others)
            owners += [index] * (1 + len(others))
            first += len(view.units)
        return readings, owners


class _SpokenUnits(dict[str, bool]):
    def __missing__(self, unit: str) -> bool:
        self[unit] = spoken = len(unit) > 1 or is_han(unit)
        return spoken


def _rows(table: Mapping[str, int], keys: list[list[str]]) -> Indices:
    """With a last entry for blanks, whose unit is -1."""
    return np.fromiter(chain(map(table.get, chain.from_iterable(keys), repeat(1)), [0]), np.int64)


def _gaps(texts: Sequence[str], views: Sequence[PinyinView]) -> Indices:
    """The strongest punctuation before each unit."""
    marks = np.frombuffer("".join(texts).translate(_GAPS).encode(), np.uint8)
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    shifts = np.repeat(lengths.cumsum() - lengths, [len(view.starts) for view in views])
    starts = shifts + np.fromiter(chain.from_iterable(view.starts for view in views), np.int64)
    gaps = np.zeros(len(starts) + 1, np.int64)
    for gap in (Gap.CLAUSE, Gap.SENTENCE):
        gaps[np.searchsorted(starts, np.flatnonzero(marks == gap))] = gap
    gaps[-1] = Gap.NONE
    return gaps
