"""For commands that ask endpoints themselves."""

from collections.abc import Iterator
from contextlib import contextmanager

from common.errors import PaspError


@contextmanager
def stopping_when_paused() -> Iterator[None]:
    """Outside a worker, nothing waits for a paused endpoint."""
    from common.jobs.tasks import Postponed

    try:
        yield
    except Postponed as pause:
        raise PaspError(f"{pause} Then run this again; the answers so far are kept.") from pause
