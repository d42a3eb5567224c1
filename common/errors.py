"""Errors that are shown to users without a traceback."""

import traceback
from pathlib import Path


class PaspError(Exception):
    """Its message names the cause and the remedy."""


class ModelFailure(PaspError):
    """The model gave no usable verdict. Callers report it and never treat it as a pass."""


class ModelAway(ModelFailure):
    """The model's server is down or starting, so the same call may succeed later."""


def describe(error: BaseException) -> str:
    """For logs. Other errors' messages may quote users' text, so only their places are given."""
    if isinstance(error, PaspError | OSError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    places = " < ".join(f"{Path(f.filename).name}:{f.lineno}" for f in reversed(frames))
    return f"{type(error).__name__} at {places}"
