"""Experience from Postgres, oldest first, read ahead while a step runs."""

from collections.abc import Collection
from concurrent.futures import Executor, Future
from itertools import islice

from sqlalchemy import Engine

from common.domain.response import Group
from common.store.experience import oldest_experience


class Supply:
    """`used` always names the groups that were taken and whose rows may still exist."""

    def __init__(self, engine: Engine, lineage_id: int, size: int) -> None:
        self._engine, self._lineage_id, self._size = engine, lineage_id, size
        self._held: dict[int, Group] = {}
        self._loading: Future[dict[int, Group]] | None = None

    def peek(self, used: Collection[int]) -> dict[int, Group]:
        """The next batch, which may be short."""
        loading, self._loading = self._loading, None
        if loading:
            self._held |= loading.result()
        if len(self._held) < self._size:
            self._held |= self._load(self._size - len(self._held), [*used, *self._held])
        return dict(islice(self._held.items(), self._size))

    def take(self, ids: Collection[int]) -> None:
        for key in ids:
            del self._held[key]

    def read_ahead(self, used: Collection[int], background: Executor) -> list[Group]:
        """Starts to load the batch after the next, and gives what it has of the next."""
        wanted = 2 * self._size - len(self._held)
        self._loading = background.submit(self._load, wanted, [*used, *self._held])
        return list(islice(self._held.values(), self._size))

    def _load(self, count: int, skipping: Collection[int]) -> dict[int, Group]:
        with self._engine.connect() as db:
            return oldest_experience(db, self._lineage_id, count, skipping)
