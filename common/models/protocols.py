"""What the loop and the moderator need from a model. Everything else is written against this."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from common.domain.response import Lesson, Response
from common.domain.verdict import Evidence

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Parameter

# Every model folder has this JSON file; its "kind" says which class loads the folder.
MODEL_FILE = "model.json"


@dataclass(frozen=True, slots=True)
class Readings:
    """`logits` is [texts, labels], in the order of the defender's labels."""

    logits: NDArray[np.float32]
    intents: list[str]


@dataclass(frozen=True, slots=True)
class Lengths:
    """In characters: the most that it reads at once, and the most that gets no allowance."""

    window: int
    short: int


@dataclass(frozen=True, slots=True)
class Recipe:
    """A defender's own hyperparameters."""

    sft_epochs: float
    sft_batch: int
    sft_learning_rate: float
    sft_intent_weight: float
    learning_rate: float
    weight_decay: float
    groups_per_step: int
    steps_per_version: int
    # At most this many held-out rows of a label are read to calibrate each version.
    calibration_rows: int = 1000
    # A step with more of `Trainable.tokens` is split into passes, whose gradients add up.
    tokens_per_pass: int = 1_000_000
    # An SFT epoch is one pass over the violations; these bound it for tiny and for huge imports.
    min_epoch_rows: int = 2_000
    max_epoch_rows: int = 100_000
    adam_epsilon: float = 1e-8
    # Whether a step is held close to the version that sampled its groups.
    clipped: bool = True

    @property
    def groups_per_version(self) -> int:
        return self.groups_per_step * self.steps_per_version


class Defender(Protocol):
    @property
    def labels(self) -> tuple[str, ...]:
        """The category ids that it tells apart, with benign first."""

    @property
    def lengths(self) -> Lengths: ...

    def read(self, texts: Sequence[str]) -> Readings:
        """Scores and the likeliest intent. No text is longer than one window."""

    def locate(self, texts: Sequence[str], labels: Sequence[str]) -> list[list[Evidence]]:
        """For each text, the spans that speak for its label, the strongest first."""

    def sample(self, texts: Sequence[str], count: int, seed: int) -> list[list[Response]]:
        """`count` responses to each text at temperature 1, with their log-probs."""

    def compose(self, lesson: Lesson) -> Response:
        """The response that states the lesson's intent and label, without log-probs."""

    def score(self, texts: Sequence[str], responses: Sequence[Response]) -> list[Response]:
        """Each response with its log-probs given its text."""


class Trainable(Defender, Protocol):
    @property
    def recipe(self) -> Recipe: ...

    def parameters(self) -> Iterable["Parameter"]:
        """The weights to train."""

    def tokens(self, texts: Sequence[str], groups: Sequence[Sequence[Response]]) -> list[int]:
        """What each text with its responses adds to the size of a pass.

        Another thread may call this during a pass, so that the model can prepare the texts.
        """

    def logprobs(
        self, texts: Sequence[str], groups: Sequence[Sequence[Response]], *, sft: bool = False
    ) -> "Tensor":
        """Differentiable [texts, responses, choices], padded with zeros, from one pass.

        With `sft` nothing was sampled, so the model is free to apply dropout.
        """

    def study(self, lessons: Sequence[Lesson]) -> None:
        """Learns what it can without gradients, by setting rewrites beside their originals."""

    def attach_reference(self, folder: Path) -> None:
        """Loads a saved version as the frozen reference for the KL term."""

    def reference_logprobs(
        self, texts: Sequence[str], groups: Sequence[Sequence[Response]]
    ) -> "Tensor":
        """Like `logprobs`, under the reference and without gradients."""

    def save(self, folder: Path) -> None:
        """Writes `MODEL_FILE` and the weights, as plain files directly in `folder`."""
