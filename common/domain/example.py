"""Labelled text, as imported and as stored."""

from dataclasses import dataclass
from enum import StrEnum

from common.domain.policy import BENIGN

MAX_TEXT_CHARS = 50_000
MAX_CONTEXT_CHARS = 5_000

# The name that the packaged rows have in place of a file's.
STARTER_DATASET = "starter"

# A rule-written intent is a few key terms joined by this.
TERM_SEPARATOR = "、"


def in_context(text: str, context: str) -> str:
    """The single string that a defender reads."""
    return f"{context}\n{text}" if context else text


class Role(StrEnum):
    """What a row is used for. It never changes, except to `EXCLUDED`."""

    TRAIN = "train"
    CALIBRATION = "calibration"
    GATE = "gate"
    TEST = "test"
    EXCLUDED = "excluded"


@dataclass(frozen=True, slots=True)
class Example:
    text: str
    label: str
    context: str = ""


@dataclass(frozen=True, slots=True)
class Source:
    """A stored example. A `protected` one may sexualise minors and is never rewritten."""

    id: int
    text: str
    label: str
    context: str = ""
    intent: str = ""
    protected: bool = False
    dataset: str = ""

    @property
    def harmful(self) -> bool:
        return self.label != BENIGN


@dataclass(frozen=True, slots=True)
class Doubt:
    """What a model that never saw a row takes it for, against the row's own label."""

    predicted: str
    confidence: float
