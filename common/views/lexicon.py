"""Finds the entries of a fixed table in a text."""

from collections.abc import Iterable

import ahocorasick

_WIDTH = 4


class Lexicon:
    def __init__(self, entries: Iterable[str]) -> None:
        self._automaton = ahocorasick.Automaton(ahocorasick.STORE_LENGTH)
        for entry in entries:
            self._automaton.add_word(_bytewise(entry))
        self._automaton.make_automaton()

    def matches(self, chars: str) -> list[tuple[int, int]]:
        """From the left, each as long as can be. The library's own `iter_long` misses some."""
        every = [(last + 1 - size, -size) for last, size in self._automaton.iter(_bytewise(chars))]
        found, covered = [], 0
        for start, minus_size in sorted(every):
            if start >= covered and not start % _WIDTH:
                covered = start - minus_size
                found.append((start // _WIDTH, covered // _WIDTH))
        return found


def _bytewise(text: str) -> str:
    """The automaton searches a node's branches one by one, so thousands at the root are slow."""
    return text.encode("utf-32-be", "surrogatepass").decode("latin-1")
