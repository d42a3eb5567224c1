"""Cuts work into jobs."""

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


def batched(items: Sequence[T], size: int) -> list[tuple[T, ...]]:
    return [tuple(items[first : first + size]) for first in range(0, len(items), size)]
