"""The champion's release, kept under PASP_HOME so that it serves while Postgres is away."""

from filelock import FileLock
from sqlalchemy import Engine

from common.config import Config, home_dir
from common.decision.moderator import Moderator
from common.store.policies import current_policy
from common.store.versions import champion
from common.store.word_lists import lists_stamp
from services.defender.release import RELEASE_FILE, moderator_for, open_release, warmed
from services.defender.releasing import commit_release, stage_release


class ChampionCache:
    def __init__(self, config: Config) -> None:
        self._config, self._folder = config, home_dir() / "release"
        self._folder.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self._folder.with_suffix(".lock"))
        self._stamp: tuple[object, ...] = ()
        self._moderator: Moderator | None = None

    def cached(self) -> Moderator | None:
        with self._lock:
            if (self._folder / RELEASE_FILE).exists():
                self._moderator = warmed(open_release(self._config, self._folder))
        return self._moderator

    def current(self, engine: Engine) -> Moderator | None:
        """The same object for as long as nothing changes."""
        with engine.connect() as db:
            version = champion(db)
            stamp = (version and version.folder, current_policy(db), lists_stamp(db))
            if version and stamp != self._stamp:
                with self._lock:
                    release = stage_release(db, self._config, version, self._folder)
                    # First, so that a model that cannot answer never replaces the cached one.
                    moderator = warmed(
                        moderator_for(self._config, self._folder, release, self._moderator)
                    )
                    commit_release(release, self._folder)
                self._moderator, self._stamp = moderator, stamp
        return self._moderator
