"""Whether the model answers now. Postgres and Redis have no part in it."""

import asyncio
import time

from common.domain.verdict import Item
from services.defender.api.batching import Batcher
from services.defender.api.errors import Refusal

# A verdict this recent is proof enough, so that a keyless route cannot load the model.
RECENT_SECONDS = 1
PROBE_SECONDS = 5


class Readiness:
    def __init__(self, batcher: Batcher) -> None:
        self._batcher = batcher
        self._probe: asyncio.Task[Refusal | None] | None = None

    async def check(self) -> None:
        """Raises a 503 unless the model gives a verdict."""
        if time.monotonic() - self._batcher.answered_at < RECENT_SECONDS:
            return
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(self._try_a_text())
        done, _ = await asyncio.wait([probe := self._probe], timeout=PROBE_SECONDS)
        if not done:
            message = f"The model gave no verdict in {PROBE_SECONDS} s. See the server's log."
            raise Refusal(503, "model_stalled", message)
        if refusal := probe.result():
            raise Refusal(503, refusal.code, refusal.detail)

    async def _try_a_text(self) -> Refusal | None:
        try:
            await self._batcher.moderate([Item("你好")], self._batcher.loaded())
        except Refusal as refusal:
            return refusal
        return None
