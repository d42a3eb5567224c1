"""The champion's release, kept under PASP_HOME so that it serves while Postgres is away."""

import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from filelock import FileLock, Timeout
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from common.config import Config, home_dir
from common.decision.moderator import Moderator
from common.domain.lineage import Version
from common.errors import PaspError, describe
from common.store.policies import current_policy
from common.store.versions import champion
from common.store.word_lists import lists_stamp
from services.defender.release import RELEASE_FILE, Release, moderator_for, open_release, warmed
from services.defender.releasing import commit_release, stage_release

# A release that failed is not tried at every poll, since each try may copy and load a model.
POLLS_PER_RETRY = 5
# Another process may hold the lock while it waits for a frozen store.
LOCK_PATIENCE_SECONDS = 5
# Its time tells which model served last. One that was copied but failed has none.
_SERVED_MARK = ".served"

_Stamp = tuple[object, ...]


@dataclass(frozen=True, slots=True)
class _Failure:
    stamp: _Stamp
    message: str
    retry_at: float


class ChampionCache:
    def __init__(self, config: Config) -> None:
        self._config, self._folder = config, home_dir() / "release"
        self._folder.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self._folder.with_suffix(".lock"))
        self._stamp: _Stamp = ()
        self._failure = _Failure((), "", 0)
        self._moderator: Moderator | None = None

    def cached(self) -> Moderator | None:
        with ExitStack() as held:
            with suppress(Timeout):  # the checksums still guard what is read
                held.enter_context(self._lock.acquire(LOCK_PATIENCE_SECONDS))
            if (self._folder / RELEASE_FILE).exists():
                self._moderator = warmed(open_release(self._config, self._folder))
        return self._moderator

    def current(self, engine: Engine) -> Moderator | None:
        """The same object for as long as nothing changes."""
        # No transaction stays open while a model is copied.
        with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as db:
            version = champion(db)
            stamp = (version and version.name, current_policy(db), lists_stamp(db))
            if version and stamp != self._stamp:
                self._moderator, self._stamp = self._try(db, version, stamp), stamp
        return self._moderator

    def _try(self, db: Connection, version: Version, stamp: _Stamp) -> Moderator:
        """Only the same release waits for its retry: a rollback from it is followed at once."""
        if stamp == self._failure.stamp and time.monotonic() < self._failure.retry_at:
            raise PaspError(self._failure.message)
        try:
            return self._load(db, version)
        except DBAPIError:
            raise
        except Exception as error:
            retry_at = time.monotonic() + POLLS_PER_RETRY * self._config.api.poll_seconds
            self._failure = _Failure(stamp, describe(error), retry_at)
            raise

    def _load(self, db: Connection, version: Version) -> Moderator:
        with self._lock:
            release = stage_release(db, self._config, version, self._folder)
            # First, so that a model that cannot answer never replaces the cached one.
            moderator = warmed(moderator_for(self._config, self._folder, release, self._moderator))
            (self._folder / release.folder / _SERVED_MARK).touch()
            commit_release(release, self._folder, spare=self._served_before(release))
        return moderator

    def _served_before(self, release: Release) -> str | None:
        """Its files are kept, so that a rollback to it needs no store."""
        marks = sorted(self._folder.glob(f"*/{_SERVED_MARK}"), key=lambda m: -m.stat().st_mtime_ns)
        return next((m.parent.name for m in marks if m.parent.name != release.folder), None)
