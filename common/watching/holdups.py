"""What holds the loop back, as a code with its numbers, so that it can be said in any language."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from common.domain.lineage import Phase
from common.domain.services import PLAYERS, SERVICES
from common.jobs.offering import MAX_BACKLOG
from common.watching.situation import Situation

# A service that works this share of its time has little left to give.
SATURATED = 0.8
# A queue this old shows a slow service even before its replicas have reported it.
LONG_WAIT_SECONDS = 30


class Cause(StrEnum):
    """Each comment names the cause's `facts`."""

    PAUSED = "paused"
    NO_REPLICA = "no_replica"  # waiting
    BUDGET_SPENT = "budget_spent"  # setting, spent, cap
    ENDPOINT_PAUSED = "endpoint_paused"  # endpoint, reason
    HELD_UP = "held_up"  # reason, such as a full or damaged model store
    RUN_FAILED = "run_failed"  # note
    AWAITING_APPROVAL = "awaiting_approval"  # version, version_id
    PARKED_JOBS = "parked_jobs"  # parked
    SLOW_LEARNER = "slow_learner"  # waiting, busy
    ENDPOINT_LIMITS = "endpoint_limits"  # endpoint, calls, concurrency, limit
    SLOW_SERVICE = "slow_service"  # replicas, busy, waiting, oldest_seconds
    FEW_SEARCHES = "few_searches"  # searches_in_flight, replicas, suggested
    IDLE = "idle"
    NOTHING = "nothing"


@dataclass(frozen=True, slots=True)
class Holdup:
    cause: Cause
    # The service that it concerns, and the one to give more replicas, where that would help.
    service: str | None = None
    scale: str | None = None
    facts: dict[str, str | float] = field(default_factory=dict)


def find_holdups(situation: Situation) -> list[Holdup]:
    """The gravest first, and never none."""
    stops = list(_stops(situation))
    found = [*stops, *_waits_for_a_person(situation)]
    if not _is_under_way(situation):
        return found or [Holdup(Cause.IDLE)]
    if not stops and (slowest := _slowest_part(situation)):
        found.append(slowest)
    return found or [Holdup(Cause.NOTHING)]


def _is_under_way(situation: Situation) -> bool:
    if situation.run and situation.run.phase not in (Phase.DONE, Phase.FAILED):
        return True
    return any(situation.queues[s].waiting or situation.queues[s].running for s in PLAYERS)


def _stops(situation: Situation) -> Iterator[Holdup]:
    run = situation.run
    if situation.paused:
        yield Holdup(Cause.PAUSED)
    # One round of endless play follows another only while a coordinator lives.
    expected = bool(run and (run.endless or run.phase not in (Phase.DONE, Phase.FAILED)))
    for service in SERVICES:
        queue = situation.queues[service]
        if not queue.replicas and (expected or (service in PLAYERS and queue.waiting)):
            yield Holdup(Cause.NO_REPLICA, service, service, {"waiting": queue.waiting})
    spent = [budget for budget in situation.budgets if budget.spent >= budget.cap]
    for b in spent:
        facts: dict[str, str | float] = {"spent": b.spent, "cap": b.cap}
        yield Holdup(Cause.BUDGET_SPENT, b.role, None, facts | {"setting": f"{b.role}.{b.setting}"})
    for endpoint in situation.endpoints:
        if endpoint.pause_reason and all(budget.role != endpoint.role for budget in spent):
            facts = {"endpoint": endpoint.name, "reason": endpoint.pause_reason}
            yield Holdup(Cause.ENDPOINT_PAUSED, endpoint.role, None, facts)
    explained = {b.role for b in spent} | {e.role for e in situation.endpoints if e.pause_reason}
    for service in PLAYERS:
        queue = situation.queues[service]
        if queue.delay_reason and not queue.running and service not in explained:
            yield Holdup(Cause.HELD_UP, service, None, {"reason": queue.delay_reason})
    if run and run.phase is Phase.FAILED:
        yield Holdup(Cause.RUN_FAILED, facts={"note": run.note})
    elif run and run.phase is Phase.DONE and run.note:  # why the next one cannot start
        yield Holdup(Cause.HELD_UP, "coordinator", None, {"reason": run.note})


def _waits_for_a_person(situation: Situation) -> Iterator[Holdup]:
    if version := situation.awaiting_approval:
        yield Holdup(
            Cause.AWAITING_APPROVAL, facts={"version": version.name, "version_id": version.id}
        )
    if parked := sum(queue.parked for queue in situation.queues.values()):
        most = max(situation.queues.values(), key=lambda queue: queue.parked)
        yield Holdup(Cause.PARKED_JOBS, most.service, None, {"parked": parked})


def _slowest_part(situation: Situation) -> Holdup | None:
    """The same few jobs go round and round, so the busiest service sets the pace of all."""
    queues, learner = situation.queues, situation.queues["learner"]
    per_version = situation.head and situation.head.metrics.get("groups_per_version")
    slow_learner = Holdup(
        Cause.SLOW_LEARNER, "learner", None, {"waiting": learner.waiting, "busy": learner.busy}
    )
    if per_version and learner.waiting > MAX_BACKLOG * per_version:
        # After SFT, a run has a note only when the learner cannot reach the model store.
        if situation.run and situation.run.phase is not Phase.SFT and situation.run.note:
            return Holdup(Cause.HELD_UP, "learner", None, {"reason": situation.run.note})
        return slow_learner
    if limited := _limited_endpoint(situation):
        return limited
    busiest = max((queues[service] for service in PLAYERS), key=lambda queue: queue.busy)
    if per_version and learner.busy >= max(SATURATED, busiest.busy):
        return slow_learner
    oldest = max((queues[service] for service in PLAYERS), key=lambda q: q.oldest_seconds)
    if busiest.busy >= SATURATED or oldest.oldest_seconds >= LONG_WAIT_SECONDS:
        slow = busiest if busiest.busy >= SATURATED else oldest
        facts = {n: getattr(slow, n) for n in ("replicas", "busy", "waiting", "oldest_seconds")}
        return Holdup(Cause.SLOW_SERVICE, slow.service, slow.service, facts)
    return _few_searches(situation)


def _limited_endpoint(situation: Situation) -> Holdup | None:
    """Its limits hold for all replicas together, so more of them would only wait too."""
    for endpoint in situation.endpoints:
        full = endpoint.calls >= SATURATED * endpoint.concurrency
        if situation.queues[endpoint.role].running and (full or endpoint.paced):
            facts: dict[str, str | float] = {
                "endpoint": endpoint.name,
                "calls": endpoint.calls,
                "concurrency": endpoint.concurrency,
                "limit": "concurrency" if full else "rate",
            }
            return Holdup(Cause.ENDPOINT_LIMITS, endpoint.role, None, facts)
    return None


def _few_searches(situation: Situation) -> Holdup | None:
    if not (situation.run and situation.run.phase is Phase.PLAY and situation.coordinator):
        return None
    searches, size = (situation.coordinator[n] for n in ("searches_in_flight", "episodes_per_job"))
    players = [r for r in situation.replicas if r.service in PLAYERS and r.ready]
    # A replica with many slots calls an endpoint, and each episode of a job is one call.
    needed = sum(math.ceil(replica.slots / size) for replica in players)
    # The coordinator offers that many for each replica of the service that has most.
    most = max(situation.queues[service].replicas for service in PLAYERS)
    if searches * most >= needed:
        return None
    suggested = math.ceil(2 * needed / most)
    return Holdup(
        Cause.FEW_SEARCHES,
        "coordinator",
        facts={"searches_in_flight": searches, "replicas": len(players), "suggested": suggested},
    )
