"""The versions that a defender holds in memory."""

import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

# The head in training, the head at the gate, and up to three rivals.
LIVE_VERSIONS = 5
# The two that the Try page compares.
GUEST_VERSIONS = 2
GUEST_SECONDS = 300.0


class VersionCache(Generic[K, V]):
    """Guests have places of their own, so however many are tried, the loop loses none of its."""

    def __init__(self, load: Callable[[K], V], clock: Callable[[], float] = time.monotonic) -> None:
        self._load, self._clock = load, clock
        self._live: OrderedDict[K, V] = OrderedDict()
        self._guests: OrderedDict[K, V] = OrderedDict()
        self._guests_leave_at = 0.0

    def live(self, key: K) -> V:
        if key in self._guests:
            self._live[key] = self._guests.pop(key)
        if self._clock() >= self._guests_leave_at:
            self._guests.clear()
        return self._from(self._live, LIVE_VERSIONS, key)

    def guest(self, key: K) -> V:
        if key in self._live:
            return self._live[key]
        self._guests_leave_at = self._clock() + GUEST_SECONDS
        return self._from(self._guests, GUEST_VERSIONS, key)

    def _from(self, held: OrderedDict[K, V], places: int, key: K) -> V:
        if key not in held:
            held[key] = self._load(key)
        held.move_to_end(key)
        while len(held) > places:
            held.popitem(last=False)
        return held[key]
