"""What the measures of a generative defender share."""

from pathlib import Path

from common.errors import PaspError
from common.models.loading import is_vision


def require_generative(folder: Path, measure: str) -> None:
    if not is_vision(folder):
        raise PaspError(
            f"{measure} is measured on a generative defender, and this version is compact. "
            'Train one with defender.kind = "vision", as docs/gpu.md shows.'
        )
