"""What the moderator says of a text."""

from dataclasses import dataclass
from typing import Literal

Action = Literal["pass", "review", "block"]


@dataclass(frozen=True, slots=True)
class Item:
    text: str
    context: str = ""


@dataclass(frozen=True, slots=True)
class Evidence:
    """A span of the text as sent, in code points, and what it plainly says."""

    start: int
    end: int
    text: str
    reading: str


@dataclass(frozen=True, slots=True)
class Verdict:
    """`scores` has one calibrated probability for each enabled violation."""

    label: str
    label_name: str
    flagged: bool
    action: Action
    scores: dict[str, float]
    intent: str
    evidence: tuple[Evidence, ...]
    context_evidence: tuple[Evidence, ...]
    model: str
    policy: str
