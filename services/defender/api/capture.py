"""Holds texts for the review queue until they are stored. When full, it drops and counts."""

import threading
import time
from collections.abc import Sequence

from sqlalchemy import Engine

from common import metrics
from common.domain.verdict import Item, Verdict
from common.settings.review import ReviewConfig
from common.store.outages import is_outage
from common.store.reviews import Sighting, keep_for_review, prune_reviews
from services.defender.api.batching import cost_of
from services.defender.api.chores import brief_transaction

MAX_HELD_TEXTS = 1000
MAX_HELD_CHARS = 1_000_000
# Old texts are deleted even where nothing new comes, and no coordinator runs.
PRUNE_SECONDS = 60


class Capture:
    def __init__(self, config: ReviewConfig) -> None:
        self._config = config
        self._held: dict[Item, Sighting] = {}
        self._chars = 0
        self._lock = threading.Lock()
        self._prune_at = 0.0

    def observe(self, items: Sequence[Item], verdicts: Sequence[Verdict]) -> None:
        for item, verdict in zip(items, verdicts, strict=True):
            if verdict.action == "review":
                self.hold(Sighting(item, verdict))

    def hold(self, sighting: Sighting) -> None:
        if not self._config.keep_texts:
            return
        with self._lock:
            if earlier := self._held.get(sighting.item):
                earlier.times += sighting.times
                earlier.candidate = sighting.candidate or earlier.candidate
            elif len(self._held) < MAX_HELD_TEXTS and self._chars < MAX_HELD_CHARS:
                self._held[sighting.item] = sighting
                self._chars += cost_of(sighting.item)
            else:
                metrics.count_captures("dropped", sighting.times)

    def store(self, engine: Engine) -> None:
        with self._lock:
            taken, self._held, self._chars = list(self._held.values()), {}, 0
        if not taken and time.monotonic() < self._prune_at:
            return
        times = sum(sighting.times for sighting in taken)
        try:
            with brief_transaction(engine) as db:
                keep_for_review(db, taken)
                prune_reviews(db, self._config)
        except Exception as error:
            if is_outage(error):
                for sighting in taken:
                    self.hold(sighting)
            else:  # held again, they might fail in the same way for ever
                metrics.count_captures("dropped", times)
            raise
        metrics.count_captures("kept", times)
        self._prune_at = time.monotonic() + PRUNE_SECONDS
