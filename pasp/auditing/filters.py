"""The two sides of an audit. A list has no categories, so on both any flag is a catch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import ahocorasick

from common.decision.findings import Finding
from common.domain.example import TERM_SEPARATOR
from common.domain.policy import BENIGN
from common.domain.verdict import Item

VIOLATION = "violation"


class Filter(Protocol):
    def screen(self, items: Sequence[Item]) -> list[Finding]: ...


class KeywordFilter:
    """Blocks a text that holds an entry anywhere, in any letter case."""

    def __init__(self, entries: Sequence[str]) -> None:
        self._automaton = ahocorasick.Automaton()
        for entry in reversed(entries):  # of two that differ in case, the first is kept
            self._automaton.add_word(entry.casefold(), entry)
        self._automaton.make_automaton()

    def __len__(self) -> int:
        return len(self._automaton)

    def hits(self, text: str) -> list[str]:
        return list(dict.fromkeys(entry for _, entry in self._automaton.iter(text.casefold())))

    def screen(self, items: Sequence[Item]) -> list[Finding]:
        """The attacker is told the entries that hit, as it is told the defender's intent."""
        return [
            Finding(len(hits), [], TERM_SEPARATOR.join(hits), VIOLATION, "block")
            if (hits := self.hits(item.text))
            else Finding(0, [], "")
            for item in items
        ]


class Uncategorised:
    def __init__(self, moderator: Filter) -> None:
        self._moderator = moderator

    def screen(self, items: Sequence[Item]) -> list[Finding]:
        findings = self._moderator.screen(items)
        return [f if f.label == BENIGN else replace(f, label=VIOLATION) for f in findings]
