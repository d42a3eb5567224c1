"""What the defender asks of a forward pass, whether shared (`forward`) or `plain`."""

from collections.abc import Sequence
from typing import Any, Protocol, Self

from torch import Tensor

from common.models.vision.answers import Ids
from common.models.vision.prompt import Prompt

Groups = Sequence[Sequence[Ids]]


class Context(Protocol):
    """Rows that the model has read. It never changes, so it can be continued many times."""

    def __len__(self) -> int: ...

    def fork(self, rows: Sequence[int]) -> Self:
        """The given rows, each as often as it is named."""


class Network(Protocol):
    """The base model under one adapter, which callers keep active. It takes its own contexts."""

    def tokens(self, prompt: Prompt, group: Sequence[Ids]) -> int:
        """At most how many tokens a group adds to a pass."""

    def logprobs(self, prompts: Sequence[Prompt], groups: Groups, recompute: bool) -> Tensor:
        """[prompts, responses, tokens], padded with zeros. `recompute` is checkpointing."""

    def read(self, prompts: Sequence[Prompt]) -> Context: ...

    def logprobs_after(self, context: Any, groups: Groups) -> Tensor:
        """Like `logprobs`, for prompts that have been read."""

    def next_logprobs(self, context: Any) -> Tensor:
        """[rows, vocabulary]"""

    def step(self, context: Any, ids: Sequence[int]) -> Context:
        """Adds one token to each row."""


def padded_places(places: Sequence[Sequence[Sequence[int]]]) -> list[list[list[int]]]:
    """Groups of rows of indices, filled out with -1 to one shape."""
    rows = max(map(len, places))
    width = max(len(row) for group in places for row in group)
    filled = [[*group, *[()] * (rows - len(group))] for group in places]
    return [[[*row, *[-1] * (width - len(row))] for row in group] for group in filled]
