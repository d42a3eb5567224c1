"""When Python looks for garbage. By default, that is a third of a short command's time."""

import atexit
import gc

_USUAL = gc.get_threshold()
_ALLOCATIONS_BETWEEN_SEARCHES = 200_000


def collect_seldom() -> None:
    """For starting up, when all that is made stays, and for commands that soon end."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_SEARCHES)
    atexit.register(gc.freeze)  # or Python searches everything once more as it exits


def collect_as_usual() -> None:
    """For a service that has started. A search through torch's objects would stall its work."""
    gc.freeze()
    gc.set_threshold(*_USUAL)
