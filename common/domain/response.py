"""What a defender answers in training, and the groups that the learner trains on."""

from dataclasses import dataclass
from enum import IntEnum


class Span(IntEnum):
    """Which reward a choice answers for."""

    INTENT = 0
    VERDICT = 1
    FORMAT = 2


@dataclass(frozen=True, slots=True)
class Response:
    """A sequence of choices: tokens, or terms and a label. Unparsable ones have no label."""

    choices: tuple[int, ...]
    spans: tuple[Span, ...]
    intent: str
    label: str | None
    logprobs: tuple[float, ...] = ()


@dataclass(frozen=True, slots=True)
class Lesson:
    """A text to train on, context included, with its source's label and reference intent."""

    source_id: int
    text: str
    label: str
    intent: str
    rewritten: bool = False
    dataset: str = ""
    # The text before it was rewritten, for what is learnt by comparing the two.
    original: str = ""


@dataclass(frozen=True, slots=True)
class Group:
    """Responses to one lesson. `reference` is there when all their labels are wrong.

    For a supervised loss there are no responses.
    """

    lesson: Lesson
    responses: tuple[Response, ...]
    generation: int
    reference: Response | None = None
    alignments: tuple[float, ...] = ()
