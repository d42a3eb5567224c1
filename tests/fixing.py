"""Fixes in a scripted deployment, where a post is read as the first step of its script says."""

from contextlib import nullcontext
from types import SimpleNamespace

import msgspec
import pytest

from common.domain.example import Example
from common.domain.fix import FixState
from common.domain.lineage import Phase
from common.domain.response import Group
from common.store import tables
from common.store.fix_undoing import undo_fix
from common.store.fixes import existing_fix, submit_fix

# Scripts that no stored row has.
MISSED, OTHER_MISSED, BLOCKED = "benign>benign", "benign>benign>benign", "fraud>fraud"
# Scripted versions have no files.
NO_FILES = SimpleNamespace(local_copy=lambda *_: nullcontext())
SETTINGS = {"variants": 5, "share_per_fix": 0.5, "versions_per_try": 2, "max_tries": 2}


class Fixing:
    def __init__(self, deployment, origin="train", **sections):
        self.loop, self.players = deployment, deployment.players
        sections["fixes"] = SETTINGS | sections.get("fixes", {})
        deployment.configure(coordinator={"plain_share": 0.5}, **sections)
        deployment.add_usual_rows(origin)
        self.next_round()

    def next_round(self):
        self.loop.begin_play(minutes=600, endless=True)

    def give(self, script=MISSED, label="fraud", approved=True, channel="cli", words="post"):
        given = Example(f"{script} {words}", label)
        settings = self.loop.config.fixes
        return self.loop.call(submit_fix, settings, given, "me", channel, approved=approved)

    def now(self, fix):
        return self.loop.call(existing_fix, fix.id)

    def undo(self, fix, **options):
        return self.loop.call(undo_fix, NO_FILES, fix.id, "me", **options)

    def step(self, ticks=1):
        for _ in range(ticks):
            if self.loop.run.phase is Phase.DONE:
                self.loop.start(minutes=600, endless=True)
            self.loop.coordinator.tick()
            self.loop.work()

    def until(self, fix, state):
        for _ in range(40):
            if self.now(fix).state is state:
                return self.now(fix)
            self.step()
        pytest.fail(f"{self.now(fix)} never became {state}")

    def publish(self, learnt=None, blind=False):
        head = self.loop.publish()
        self.players.quirks[head.id] = learnt or {}
        self.players.blind |= {head.id} if blind else set()
        return head

    def ship(self, fix, learnt):
        self.until(fix, FixState.TRAINING)
        self.step(2)
        self.publish(learnt)
        return self.until(fix, FixState.SHIPPED)

    def lessons(self):
        rows = self.loop.rows(tables.experience)
        return [msgspec.json.decode(row.payload, type=Group).lesson for row in rows]
