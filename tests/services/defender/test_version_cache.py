import weakref

from services.defender.version_cache import (
    GUEST_SECONDS,
    GUEST_VERSIONS,
    LIVE_VERSIONS,
    VersionCache,
)


class Model:
    pass


class Store:
    def __init__(self):
        self.loads, self.in_memory, self.now = [], weakref.WeakSet(), 0
        self.cache = VersionCache(self.load, lambda: self.now)

    def load(self, key):
        self.loads.append(key)
        self.in_memory.add(model := Model())
        return model


def test_guests_displace_no_version_of_the_loop_and_leave_after_a_while():
    store, live = Store(), range(LIVE_VERSIONS)
    for key in live:
        store.cache.live(key)
    for key in range(100):
        store.cache.guest(key)
    for key in live:
        store.cache.live(key)
    assert store.loads == list(range(100))
    assert len(store.in_memory) == LIVE_VERSIONS + GUEST_VERSIONS
    store.now = GUEST_SECONDS
    store.cache.live(0)
    assert len(store.in_memory) == LIVE_VERSIONS


def test_a_guest_that_the_loop_then_needs_is_not_loaded_again_and_the_least_used_makes_room():
    store = Store()
    store.cache.guest("head")
    for key in [*range(LIVE_VERSIONS), 0, "head", 0, 1]:
        store.cache.live(key)
    assert store.loads == ["head", *range(LIVE_VERSIONS), 1]
