"""Keeps the API on the champion. Whatever fails, the release in hand goes on serving."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from common.config import Config
from common.decision.moderator import Moderator
from common.errors import describe
from services.defender.api.batching import Batcher
from services.defender.champion_cache import ChampionCache

log = logging.getLogger(__name__)

# Long enough for a healthy database to correct a stale cache before the first request.
STALE_CACHE_SECONDS = 2
EMPTY_CACHE_SECONDS = 10
# After a fault it skips polls, since each try may copy and load a whole model.
POLLS_PER_RETRY = 5


class _Follower:
    def __init__(self, config: Config, batcher: Batcher) -> None:
        self._cache, self._batcher = ChampionCache(config), batcher
        self._poll_seconds = config.api.poll_seconds
        self._fault: str | None = None
        self.polled, self.stopped = threading.Event(), threading.Event()
        self._adopt(self._cache.cached)

    def follow(self, engine: Engine) -> None:
        while not self.stopped.is_set():
            self._adopt(lambda: self._cache.current(engine))
            self.polled.set()
            self.stopped.wait(self._poll_seconds * (POLLS_PER_RETRY if self._fault else 1))

    def _adopt(self, load: Callable[[], Moderator | None]) -> None:
        moderator = fault = None
        try:
            moderator = load()
        except DBAPIError:
            fault = "Postgres is away or not set up"
        except Exception as error:
            fault = describe(error)
        if fault and fault != self._fault:
            log.warning("Cannot follow the champion: %s", fault)
        self._fault = fault
        if moderator and moderator is not self._batcher.moderator:
            self._batcher.moderator = moderator
            log.info("Serving %s under %s", moderator.model_name, moderator.policy_name)


@contextmanager
def following(config: Config, batcher: Batcher, engine: Engine | None) -> Iterator[None]:
    """Starts from the cached release, so that the API needs no database to come up."""
    follower = _Follower(config, batcher)
    if engine:
        threading.Thread(target=follower.follow, args=[engine], daemon=True).start()
        follower.polled.wait(STALE_CACHE_SECONDS if batcher.moderator else EMPTY_CACHE_SECONDS)
    try:
        yield
    finally:
        follower.stopped.set()
