"""Each endpoint's calls in flight, pace and pause, shared by all replicas."""

from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy import Connection

from common.store.tables import endpoint_calls, endpoint_states

# A pause is still shown this long after its end, by when a waiting job has renewed or ended it.
_SHOWN_AFTER = timedelta(seconds=15)

# clock_timestamp(), because now() is from before the wait for the row's lock. Every call queues
# for that lock, so its commit does not wait for the disk; a crash only forgets a few calls' places.
_LOCK = sa.text(
    "INSERT INTO endpoint_states AS state (endpoint) VALUES (:endpoint) "
    "ON CONFLICT (endpoint) DO UPDATE "
    "SET reason = CASE WHEN state.paused_until > clock_timestamp() THEN state.reason END "
    "RETURNING reason, extract(epoch FROM paused_until - clock_timestamp()), "
    "greatest(0, extract(epoch FROM next_call_at - clock_timestamp())), "
    "set_config('synchronous_commit', 'off', true)"
)
_BEGIN = sa.text(
    "WITH abandoned AS ("
    "  DELETE FROM endpoint_calls WHERE endpoint = :endpoint AND leased_until < now()"
    "), call AS ("
    "  INSERT INTO endpoint_calls (endpoint, leased_until) "
    "  SELECT :endpoint, clock_timestamp() + :lease WHERE :most > ("
    "    SELECT count(*) FROM endpoint_calls WHERE endpoint = :endpoint AND leased_until >= now()"
    "  ) RETURNING id"
    ") UPDATE endpoint_states SET next_call_at = clock_timestamp() + :gap "
    "FROM call WHERE endpoint = :endpoint RETURNING call.id"
)
_END = sa.delete(endpoint_calls).where(endpoint_calls.c.id == sa.bindparam("call_id"))


@dataclass(frozen=True, slots=True)
class EndpointState:
    pause_reason: str | None
    pause_seconds: float
    seconds_to_next_call: float


def lock_endpoint(db: Connection, endpoint: str) -> EndpointState:
    """Other replicas wait until this transaction ends."""
    reason, paused, wait, _ = db.execute(_LOCK, {"endpoint": endpoint}).one()
    return EndpointState(reason, float(paused), float(wait))


def begin_call(
    db: Connection, endpoint: str, most: int, lease_seconds: float, gap_seconds: float
) -> int | None:
    """Follows `lock_endpoint`. None if `most` calls are in flight; a dead replica's run out."""
    times = {"lease": timedelta(seconds=lease_seconds), "gap": timedelta(seconds=gap_seconds)}
    call_id: int | None = db.scalar(_BEGIN, {"endpoint": endpoint, "most": most, **times})
    return call_id


def end_call(db: Connection, call_id: int) -> None:
    db.execute(_END, {"call_id": call_id})


def delay_calls(db: Connection, endpoint: str, seconds: float) -> None:
    later = sa.func.greatest(
        endpoint_states.c.next_call_at, sa.func.now() + timedelta(seconds=seconds)
    )
    db.execute(_update(endpoint).values(next_call_at=later))


def pause_endpoint(db: Connection, endpoint: str, seconds: float, reason: str) -> None:
    until = sa.func.now() + timedelta(seconds=seconds)
    db.execute(_update(endpoint).values(paused_until=until, reason=reason))


def pauses(db: Connection) -> dict[str, str]:
    """The paused endpoints, and why."""
    state = endpoint_states.c
    recent = state.reason.is_not(None) & (state.paused_until > sa.func.now() - _SHOWN_AFTER)
    rows = db.execute(sa.select(state.endpoint, state.reason).where(recent).order_by("endpoint"))
    return {row.endpoint: row.reason for row in rows}


def _update(endpoint: str) -> sa.Update:
    return sa.update(endpoint_states).where(endpoint_states.c.endpoint == endpoint)
