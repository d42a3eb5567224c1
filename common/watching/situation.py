"""One look at the deployment. No query here slows down as attempts and versions pile up."""

from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.lineage import Run, Version
from common.store.endpoint_limits import pauses
from common.store.replicas import Replica, present_replicas
from common.store.runs import current_pause, newest_run, run_settings
from common.store.tables import endpoint_calls, endpoint_states
from common.store.usage import role_of, spent_today
from common.store.versions import awaiting_approval, head_of, version_by_id
from common.watching.queues import Queue, read_queues


@dataclass(frozen=True, slots=True)
class EndpointLoad:
    name: str
    calls: int
    concurrency: int
    # Its next call must wait for the pace that it was given, or for a back-off that it asked for.
    paced: bool
    pause_reason: str | None

    @property
    def role(self) -> str:
        return role_of(self.name)


@dataclass(frozen=True, slots=True)
class Budget:
    role: str
    # "daily_tokens" or "daily_cost".
    setting: str
    spent: float
    cap: float


@dataclass(frozen=True, slots=True)
class Situation:
    queues: dict[str, Queue]
    replicas: list[Replica]
    # The newest run, the head of its lineage, and its coordinator's settings.
    run: Run | None = None
    head: Version | None = None
    coordinator: dict[str, Any] = field(default_factory=dict)
    endpoints: list[EndpointLoad] = field(default_factory=list)
    budgets: list[Budget] = field(default_factory=list)
    paused: bool = False
    awaiting_approval: Version | None = None


def read_situation(db: Connection) -> Situation:
    """Limits are the run's own, since whoever asks may have been started with other settings."""
    replicas, run = present_replicas(db), newest_run(db)
    settings = run_settings(db, run.id) if run else {}
    awaiting = awaiting_approval(db)
    return Situation(
        read_queues(db, replicas),
        replicas,
        run,
        head_of(db, run.lineage_id) if run else None,
        settings.get("coordinator", {}),
        _endpoint_loads(db, settings),
        _budgets(db, settings),
        current_pause(db) is not None,
        version_by_id(db, awaiting[0].version_id) if awaiting else None,
    )


def _endpoint_loads(db: Connection, settings: dict[str, Any]) -> list[EndpointLoad]:
    attackers = settings.get("attacker", {}).get("endpoints", {})
    endpoints = {f"attacker.{name}": endpoint for name, endpoint in attackers.items()}
    if judge := settings.get("judge", {}).get("endpoint"):
        endpoints["judge"] = judge
    if not endpoints:
        return []
    in_flight = sa.select(endpoint_calls.c.endpoint, sa.func.count()).group_by("endpoint")
    in_flight = in_flight.where(endpoint_calls.c.leased_until > sa.func.now())
    calls = dict(db.execute(in_flight).all())
    waiting = endpoint_states.c.next_call_at > sa.func.clock_timestamp()
    paced, reasons = (
        set(db.scalars(sa.select(endpoint_states.c.endpoint).where(waiting))),
        pauses(db),
    )
    return [
        EndpointLoad(name, calls.get(name, 0), e["concurrency"], name in paced, reasons.get(name))
        for name, e in sorted(endpoints.items())
    ]


def _budgets(db: Connection, settings: dict[str, Any]) -> list[Budget]:
    budgets = []
    for role in ("attacker", "judge"):
        caps = {name: settings.get(role, {}).get(name) for name in ("daily_tokens", "daily_cost")}
        if any(caps.values()):
            spending = zip(caps.items(), spent_today(db, role), strict=True)
            budgets += [Budget(role, name, spent, cap) for (name, cap), spent in spending if cap]
    return budgets
