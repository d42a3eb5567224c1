"""Learns the wording that attacks pad and frame with, by comparing rewrites with sources."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from common.models.compact.codes import CodeTable, plain_codes
from common.models.compact.stretches import Indices
from common.views.layout import kinds_of

Flags = NDArray[np.bool_]
Counts = NDArray[np.float32]

LONGEST_PATTERN = 4
# Ordinary sentences serve as padding too. Filler is added this many times as often as it is said.
FILLER_ODDS = 20.0
# Plain texts often have a word or two of it.
LEAST_FOUND = 4
# A pattern is counted from the step in which it is added this often.
NOTICED_FROM = 2
# With each step counts fade, and a little is taken off, so that rare patterns are forgotten.
FADING, EROSION = 0.999, 0.02
MAX_PATTERNS = 2**17
_SIEVE_SIZE = 2**18 - 5
_NEWLINE = ord("\n")
_kinds = CodeTable(lambda char: ord(kinds_of(char)))


@dataclass(frozen=True)
class Filler:
    """Hashed runs of characters, sorted, and how often rewrites `added` or sources `said` each."""

    patterns: Indices = field(default_factory=lambda: np.zeros(0, np.int64))
    added: Counts = field(default_factory=lambda: np.zeros(0, np.float32))
    said: Counts = field(default_factory=lambda: np.zeros(0, np.float32))

    def found_in(self, texts: Sequence[str]) -> list[Flags | None]:
        """For each character of each text, whether it is filler. None for a text with little."""
        joined, bounds = _joined(texts)
        patterns, found = self._filler, np.zeros(len(joined), bool)
        for size, hashes in enumerate(_hashes(joined) if len(patterns) else (), 1):
            likely = np.flatnonzero(self._sieve[hashes % _SIEVE_SIZE])
            starts = likely[patterns[_places(patterns, hashes[likely])] == hashes[likely]]
            found[starts[:, None] + np.arange(size)] = True
        found = _whole_words_only(joined, found)
        counts = np.append(0, found.cumsum())
        return [
            found[start:end] if counts[end] - counts[start] >= LEAST_FOUND else None
            for start, end in bounds
        ]

    def after(
        self, rewrites: Sequence[str], foreign: Sequence[Flags], sources: Sequence[str]
    ) -> "Filler":
        """`foreign` marks each rewrite's characters that cannot have come from its source."""
        joined, bounds = _joined(rewrites)
        others = np.zeros(len(joined), bool)
        for (start, end), flags in zip(bounds, foreign, strict=True):
            others[start:end] = flags
        # An edge or a line break may be part of a pattern, and is none by itself.
        running = np.append(0, (~others & (plain_codes(joined) != _NEWLINE)).cumsum())
        any_foreign = np.append(0, others.cumsum())
        seen = [
            hashes[(running[size:] == running[:-size]) & (any_foreign[size:] > any_foreign[:-size])]
            for size, hashes in enumerate(_hashes(joined), 1)
        ]
        new, counts = np.unique(np.concatenate(seen), return_counts=True)
        patterns = np.union1d(self.patterns, new[counts >= NOTICED_FROM])
        old = np.searchsorted(patterns, self.patterns)
        added = _counted(patterns, np.concatenate(seen))
        said = _counted(patterns, np.concatenate(_hashes(_joined(sources)[0])))
        added[old] += FADING * self.added - EROSION
        said[old] += FADING * self.said
        kept = np.sort(np.argsort(-added, kind="stable")[: min(MAX_PATTERNS, (added > 1).sum())])
        return Filler(patterns[kept], added[kept], said[kept])

    @cached_property
    def _filler(self) -> Indices:
        return self.patterns[self.added >= FILLER_ODDS * (self.said + 1)]

    @cached_property
    def _sieve(self) -> Flags:
        """Rules out most other patterns faster than a search does."""
        return np.bincount(self._filler % _SIEVE_SIZE, minlength=_SIEVE_SIZE) > 0


def _whole_words_only(joined: str, found: Flags) -> Flags:
    """A run of letters or of digits goes whole or stays whole."""
    kinds = _kinds(joined)
    in_word = (kinds == ord("l")) | (kinds == ord("d"))
    words = (np.diff(kinds, prepend=0) != 0).cumsum()
    return found & ~(in_word & (np.bincount(words, ~found)[words] > 0))


def _joined(texts: Sequence[str]) -> tuple[str, list[tuple[int, int]]]:
    """With line breaks around each, which no pattern reaches across, and where each stands."""
    edge = "\n" * (LONGEST_PATTERN - 1)
    ends = np.cumsum([len(edge) + len(text) for text in texts], dtype=np.int64).tolist()
    bounds = [(end - len(text), end) for text, end in zip(texts, ends, strict=True)]
    return edge + edge.join(texts) + edge, bounds


def _hashes(joined: str) -> list[Indices]:
    """For each size from 1 up, of the pattern that starts at each character."""
    hashes = [codes := plain_codes(joined)]
    for size in range(1, LONGEST_PATTERN):
        hashes.append((hashes[-1][:-1] + 1) * 1_114_117 + codes[size:])
    return hashes


def _places(patterns: Indices, hashes: Indices) -> Indices:
    return np.searchsorted(patterns, hashes).clip(max=len(patterns) - 1)


def _counted(patterns: Indices, hashes: Indices) -> Counts:
    if not len(patterns):
        return np.zeros(0, np.float32)
    places = _places(patterns, hashes)
    return np.bincount(places, patterns[places] == hashes, len(patterns)).astype(np.float32)
