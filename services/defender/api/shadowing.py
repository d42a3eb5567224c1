"""Keeps the candidate of `pasp shadow` loaded, and gives it only the time that traffic leaves."""

import logging
import time
from collections.abc import Sequence

from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from common.config import Config
from common.decision.moderator import Moderator
from common.domain.verdict import Item, Verdict
from common.errors import describe
from common.store.scratch import scratch_folder
from common.store.shadows import Shadow, add_comparisons, running_shadow, stop_if_promoted
from services.defender.api.batching import Batcher
from services.defender.api.capture import Capture
from services.defender.api.chores import brief_transaction
from services.defender.api.comparison import Comparison
from services.defender.release import moderator_for, warmed
from services.defender.releasing import stage_release

log = logging.getLogger(__name__)

# The most of the clock's time that the candidate spends judging.
TIME_SHARE = 0.1
# Each try may copy and load a whole model.
POLLS_PER_RETRY = 30


class Shadowing:
    def __init__(self, config: Config, batcher: Batcher, capture: Capture) -> None:
        self._config, self._batcher, self._capture = config, batcher, capture
        self._comparison: Comparison | None = None
        self._rest_until = 0.0
        self._retry_at: dict[int, float] = {}  # by shadow

    def observe(
        self, items: Sequence[Item], verdicts: Sequence[Verdict], intent_line: bool | None
    ) -> None:
        if comparison := self._comparison:
            comparison.observe(items, verdicts, intent_line, self._config.api.shadow_share)

    def step(self, engine: Engine) -> None:
        if self._comparison:
            self._compare(self._comparison)
        self.store(engine)
        self._follow(engine)

    def store(self, engine: Engine) -> None:
        if self._comparison:
            self._comparison.store(engine)

    def _compare(self, comparison: Comparison) -> None:
        deadline = time.monotonic() + self._config.api.poll_seconds
        while max(self._rest_until, time.monotonic()) < deadline:
            time.sleep(max(0, self._rest_until - time.monotonic()))
            if self._batcher.strained:
                return comparison.shed_waiting()
            started = time.monotonic()
            if not comparison.compare_slice():
                return None
            self._rest_until = started + (time.monotonic() - started) / TIME_SHARE
        return None

    def _follow(self, engine: Engine) -> None:
        with brief_transaction(engine) as db:
            shadow = running_shadow(db)
            if shadow and stop_if_promoted(db, "api"):
                shadow = None
        served, last = self._batcher.moderator, self._comparison
        if not shadow or not served:
            self._comparison = None
        elif not last or (last.shadow_id, last.served_policy) != (shadow.id, served.policy_name):
            self._comparison = None
            if candidate := self._load(engine, shadow, last.candidate if last else None):
                self._comparison = Comparison(
                    shadow.id, candidate, served.policy_name, self._capture
                )

    def _load(self, engine: Engine, shadow: Shadow, loaded: Moderator | None) -> Moderator | None:
        if time.monotonic() < self._retry_at.get(shadow.id, 0):
            return None
        try:
            reading = engine.execution_options(isolation_level="AUTOCOMMIT")
            with scratch_folder() as folder, reading.connect() as db:
                release = stage_release(db, self._config, shadow.candidate, folder)
                candidate = warmed(moderator_for(self._config, folder, release, loaded))
        except DBAPIError:
            raise
        except Exception as error:
            pause_seconds = POLLS_PER_RETRY * self._config.api.poll_seconds
            self._retry_at = {shadow.id: time.monotonic() + pause_seconds}
            with brief_transaction(engine) as db:
                add_comparisons(db, shadow.id, {}, 0, describe(error))
            raise
        log.info("Comparing %s in shadow", candidate.model_name)
        return candidate
