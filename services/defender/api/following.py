"""Keeps the API on the champion. Whatever fails, the release in hand goes on serving."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Engine

from common import metrics
from common.config import Config
from services.defender.api.batching import Batcher
from services.defender.api.chores import Chore
from services.defender.champion_cache import ChampionCache

# Long enough for a healthy database to correct a stale cache before the first request.
STALE_CACHE_SECONDS = 2
EMPTY_CACHE_SECONDS = 10


@contextmanager
def following(config: Config, batcher: Batcher, engine: Engine | None) -> Iterator[None]:
    """Starts from the cached release, so that the API needs no database to come up."""
    cache = ChampionCache(config)

    def look() -> None:
        # Beforehand, since a look at a frozen server neither fails nor ends.
        metrics.note_following(succeeded=False)
        if engine:
            batcher.serve(cache.current(engine))
            metrics.note_following(succeeded=True)

    chore = Chore("follow the champion", look, config.api.poll_seconds)
    chore.attempt(lambda: batcher.serve(cache.cached()))
    chore.start()
    chore.tried.wait(STALE_CACHE_SECONDS if batcher.moderator else EMPTY_CACHE_SECONDS)
    try:
        yield
    finally:
        chore.stop()
