"""Why approved fixes are not moving, where it takes a person to move them."""

from enum import StrEnum

from sqlalchemy import Connection

from common.store.replicas import present_replicas
from common.store.runs import current_pause
from common.store.versions import awaiting_approval


class Wait(StrEnum):
    STOPPED = "stopped"
    PAUSED = "paused"
    PROMOTION = "promotion"


WAITS = {
    Wait.STOPPED: "The loop is not running, so fixes wait. Start it with `pasp up`.",
    Wait.PAUSED: "Play is paused, so fixes wait. Go on with `pasp resume`.",
    Wait.PROMOTION: "A version awaits approval, and ships what it has learnt on `pasp promote`.",
}


def what_fixes_wait_for(db: Connection) -> Wait | None:
    if all(replica.service != "coordinator" for replica in present_replicas(db)):
        return Wait.STOPPED
    if current_pause(db):
        return Wait.PAUSED
    return Wait.PROMOTION if awaiting_approval(db) else None
