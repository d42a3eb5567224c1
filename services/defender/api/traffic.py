"""What becomes of a text after its verdict: it may be kept for review, or compared."""

from collections.abc import Sequence

from sqlalchemy import Engine

from common.config import Config
from common.domain.verdict import Item, Verdict
from services.defender.api.batching import Batcher
from services.defender.api.capture import Capture
from services.defender.api.chores import Chore
from services.defender.api.shadowing import Shadowing

LAST_WRITE_SECONDS = 2


class LiveTraffic:
    def __init__(self, config: Config, batcher: Batcher, engine: Engine) -> None:
        self._engine, pause_seconds = engine, config.api.poll_seconds
        self._capture = Capture(config.review)
        self._shadowing = Shadowing(config, batcher, self._capture)
        self._keeping = Chore("keep texts for review", self._keep, pause_seconds)
        self._comparing = Chore(
            "compare in shadow", lambda: self._shadowing.step(engine), pause_seconds
        )

    def observe(
        self, items: Sequence[Item], verdicts: Sequence[Verdict], intent_line: bool | None
    ) -> None:
        """On the request's path, so it only fills bounded buffers."""
        self._capture.observe(items, verdicts)
        self._shadowing.observe(items, verdicts, intent_line)

    def start(self) -> None:
        self._keeping.start()
        self._comparing.start()

    def stop(self) -> None:
        """Stores what is held, if Postgres takes it soon."""
        self._comparing.stop(lambda: self._shadowing.store(self._engine), LAST_WRITE_SECONDS)
        self._keeping.stop(self._keep, LAST_WRITE_SECONDS)

    def _keep(self) -> None:
        self._capture.store(self._engine)
