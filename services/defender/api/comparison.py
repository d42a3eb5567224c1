"""One replica's part in a shadow comparison: a sample of answered texts, judged again."""

import random
import threading
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Engine

from common import metrics
from common.decision.moderator import Moderator
from common.domain.verdict import Item, Verdict
from common.errors import describe
from common.store.reviews import Sighting
from common.store.shadows import Pair, add_comparisons
from services.defender.api.batching import cost_of
from services.defender.api.capture import Capture
from services.defender.api.chores import brief_transaction

MAX_WAITING_CHARS = 50_000
# Small, because live requests share the interpreter, and perhaps the GPU, with each slice.
SLICE_CHARS = 1024


@dataclass(frozen=True, slots=True)
class _Sample:
    item: Item
    served: Verdict
    intent_line: bool | None


class Comparison:
    """`observe` may be called from any thread; the rest belongs to one."""

    def __init__(
        self, shadow_id: int, candidate: Moderator, served_policy: str, capture: Capture
    ) -> None:
        self.shadow_id, self.candidate, self.served_policy = shadow_id, candidate, served_policy
        self._capture = capture
        self._waiting: deque[_Sample] = deque()
        self._chars = self._shed = 0
        self._lock = threading.Lock()
        self._counts = Counter[Pair]()
        self._fault = ""

    def observe(
        self,
        items: Sequence[Item],
        verdicts: Sequence[Verdict],
        intent_line: bool | None,
        share: float,
    ) -> None:
        for item, verdict in zip(items, verdicts, strict=True):
            # Under other lists or another policy, a difference would not be the candidate's.
            if random.random() < share and verdict.policy == self.served_policy:
                self._queue(_Sample(item, verdict, intent_line))

    def _queue(self, sample: _Sample) -> None:
        with self._lock:
            if fits := self._chars < MAX_WAITING_CHARS:
                self._waiting.append(sample)
                self._chars += cost_of(sample.item)
        if not fits:
            self._count_shed(1)

    def shed_waiting(self) -> None:
        while samples := self._take():
            self._count_shed(len(samples))

    def _count_shed(self, texts: int) -> None:
        with self._lock:
            self._shed += texts
        metrics.count_shadowed("shed", texts)

    def _take(self) -> list[_Sample]:
        samples: list[_Sample] = []
        with self._lock:
            floor = self._chars - SLICE_CHARS
            while self._waiting and self._chars > floor:
                if samples and self._waiting[0].intent_line is not samples[0].intent_line:
                    break
                samples.append(self._waiting.popleft())
                self._chars -= cost_of(samples[-1].item)
        return samples

    def compare_slice(self) -> bool:
        """Whether any text was waiting."""
        if not (samples := self._take()):
            return False
        candidate = self.candidate.answering(samples[0].intent_line)
        try:
            verdicts = candidate.moderate([sample.item for sample in samples])
        except Exception as error:
            self._fault = describe(error)
            self._count_shed(len(samples))
            return True
        for sample, verdict in zip(samples, verdicts, strict=True):
            old, new = ((v.action, v.label) for v in (sample.served, verdict))
            self._counts[Pair(sample.served.model, *old, *new)] += 1
            if old != new:
                # A text that was sent to review has been counted there already.
                times = int(sample.served.action != "review")
                self._capture.hold(Sighting(sample.item, sample.served, times, verdict))
        metrics.count_shadowed("compared", len(samples))
        return True

    def store(self, engine: Engine) -> None:
        """While Postgres is away the counts go on growing here."""
        if (shed := self._shed) or self._counts:
            with brief_transaction(engine) as db:
                add_comparisons(db, self.shadow_id, self._counts, shed, self._fault)
            self._counts, self._fault = Counter(), ""
            with self._lock:
                self._shed -= shed
