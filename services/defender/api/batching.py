"""Gathers concurrent requests into batches for one model thread, and sheds what will not fit."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from common import liveness, metrics
from common.decision.moderator import Moderator
from common.domain.verdict import Item, Verdict
from common.errors import ModelAway, describe
from common.settings.api import ApiConfig
from services.defender.api.errors import Refusal

log = logging.getLogger(__name__)

# A large request goes in slices of about this size, so that small ones pass between them.
BATCH_CHARS = 4096
# What an item costs beside its characters.
ITEM_CHARS = 16
# With the queue fuller than this, work that can be done without gives way.
STRAINED_SHARE = 0.125


def cost_of(item: Item) -> int:
    return len(item.text) + len(item.context) + ITEM_CHARS


@dataclass(slots=True)
class _Request:
    items: Sequence[Item]
    # Fixed on arrival, so that one request never mixes two versions.
    moderator: Moderator
    done: "asyncio.Future[list[Verdict]]"
    verdicts: list[Verdict] = field(default_factory=list)


# A request with those of its items that are in one batch.
_Share = tuple[_Request, Sequence[Item]]


class Batcher:
    def __init__(self, config: ApiConfig, moderator: Moderator | None = None) -> None:
        self.moderator: Moderator | None = None
        self.answered_at = -math.inf
        self._config = config
        self._queue: deque[_Request] = deque()
        self._requests = self._chars = 0
        self._thread = ThreadPoolExecutor(1, "model")
        self._working: asyncio.Task[None] | None = None
        self.serve(moderator)

    def serve(self, moderator: Moderator | None) -> None:
        """From any thread, swaps versions for the requests that follow."""
        if moderator and moderator is not self.moderator:
            self.moderator = moderator
            log.info("Serving %s under %s", moderator.model_name, moderator.policy_name)
            metrics.note_serving(moderator.model_name, moderator.policy_name)
            liveness.beat()

    @property
    def strained(self) -> bool:
        return (
            self._requests > STRAINED_SHARE * self._config.max_queued_requests
            or self._chars > STRAINED_SHARE * self._config.max_queued_chars
        )

    def loaded(self) -> Moderator:
        if self.moderator is None:
            raise Refusal(503, "no_model", "No model is loaded yet. Train one with `pasp run`.")
        return self.moderator

    async def moderate(self, items: Sequence[Item], moderator: Moderator) -> list[Verdict]:
        chars = sum(map(cost_of, items))
        if not items:
            return []
        # Small requests are bounded by their number, so that large ones cannot crowd them out.
        crowded = chars > BATCH_CHARS and self._chars >= self._config.max_queued_chars
        if crowded or self._requests >= self._config.max_queued_requests:
            raise Refusal(429, "overloaded", "The queue is full. Retry later, or add replicas.")
        request = _Request(items, moderator, asyncio.get_running_loop().create_future())
        self._queue.append(request)
        self._requests, self._chars = self._requests + 1, self._chars + chars
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(self._work())
        try:
            return await request.done
        finally:
            self._requests, self._chars = self._requests - 1, self._chars - chars

    async def _work(self) -> None:
        while batch := self._take():
            await self._try(batch)

    async def _try(self, batch: list[_Share]) -> None:
        try:
            await self._run(batch)
        except Exception as error:
            if len(batch) == 1 or isinstance(error, ModelAway):
                _fail(batch, error)
                return
            # Alone, only the request that causes the failure fails.
            for share in batch:
                await self._try([share])

    def _take(self) -> list[_Share]:
        batch: list[_Share] = []
        chars = 0
        while self._queue and chars < BATCH_CHARS:
            if batch and self._queue[0].moderator is not batch[0][0].moderator:
                break
            request = self._queue.popleft()
            first = last = len(request.verdicts)
            while last < len(request.items) and chars < BATCH_CHARS:
                chars += cost_of(request.items[last])
                last += 1
            batch.append((request, request.items[first:last]))
        return batch

    async def _run(self, batch: list[_Share]) -> None:
        items = [item for _, share in batch for item in share]
        loop, moderator = asyncio.get_running_loop(), batch[0][0].moderator
        verdicts = iter(await loop.run_in_executor(self._thread, _judge, moderator, items))
        self.answered_at = time.monotonic()
        for request, share in batch:
            request.verdicts += [next(verdicts) for _ in share]
            if request.done.cancelled():
                continue
            if len(request.verdicts) == len(request.items):
                request.done.set_result(request.verdicts)
            else:
                self._queue.append(request)


def _judge(moderator: Moderator, items: Sequence[Item]) -> list[Verdict]:
    with liveness.working():
        return moderator.moderate(items)


def _fail(batch: list[_Share], error: Exception) -> None:
    log.error("The model failed: %s", describe(error))
    message = "The model failed, so nothing was judged. Retry, and see the server's log."
    for request, _ in batch:
        if not request.done.done():
            request.done.set_exception(Refusal(503, "model_failure", message))
