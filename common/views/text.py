"""The text view: plain characters, each with its offset in the original."""

from collections.abc import Sequence
from dataclasses import dataclass

from common.views.characters import LazyTable, fold_character

_FOLDED = LazyTable(fold_character)
_IRREGULAR = LazyTable(lambda char: "" if len(_FOLDED[ord(char)]) == 1 else char)


@dataclass(frozen=True, slots=True)
class TextView:
    text: str
    offsets: Sequence[int]


def fold(text: str) -> str:
    """Simplified, lower-case, plain-width text without invisible characters."""
    return text.translate(_FOLDED)


def text_view(text: str) -> TextView:
    if not text.translate(_IRREGULAR):
        return TextView(fold(text), range(len(text)))
    offsets = [offset for offset, char in enumerate(text) for _ in _FOLDED[ord(char)]]
    return TextView(fold(text), offsets)
