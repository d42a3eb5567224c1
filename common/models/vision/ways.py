"""A vision-language defender gives its verdict in two ways: after an intent line, or briefly.

The two score differently, so each has a calibration of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from common.decision.calibration import CALIBRATION_FILE
from common.domain.response import Lesson, Response
from common.domain.verdict import Evidence
from common.models.protocols import Defender, Lengths, Readings

if TYPE_CHECKING:
    from common.models.vision.card import Card

BRIEF_CALIBRATION_FILE = "calibration-brief.json"


@runtime_checkable
class Generative(Defender, Protocol):
    @property
    def card(self) -> "Card": ...

    def read(self, texts: Sequence[str], *, brief: bool | None = None) -> Readings: ...


@dataclass(frozen=True, slots=True)
class OneWay:
    """The defender, reading in one way whatever its `intent_line` says."""

    defender: Generative
    brief: bool

    @property
    def card(self) -> "Card":
        return self.defender.card

    @property
    def labels(self) -> tuple[str, ...]:
        return self.defender.labels

    @property
    def lengths(self) -> Lengths:
        return self.defender.lengths

    def read(self, texts: Sequence[str]) -> Readings:
        return self.defender.read(texts, brief=self.brief)

    def locate(self, texts: Sequence[str], labels: Sequence[str]) -> list[list[Evidence]]:
        return self.defender.locate(texts, labels)

    def sample(self, texts: Sequence[str], count: int, seed: int) -> list[list[Response]]:
        return self.defender.sample(texts, count, seed)

    def compose(self, lesson: Lesson) -> Response:
        return self.defender.compose(lesson)

    def score(self, texts: Sequence[str], responses: Sequence[Response]) -> list[Response]:
        return self.defender.score(texts, responses)


def ways_of(defender: Defender) -> dict[str, Defender]:
    """Each way in which it was trained to answer, by the name of that way's calibration file."""
    if not isinstance(defender, Generative):
        return {CALIBRATION_FILE: defender}
    ways: dict[str, Defender] = {CALIBRATION_FILE: OneWay(defender, brief=False)}
    if defender.card.settings.brief_share:
        ways[BRIEF_CALIBRATION_FILE] = OneWay(defender, brief=True)
    return ways
