"""Lineages and runs, and the switch that pauses them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection
from sqlalchemy.dialects.postgresql import insert

from common.domain.lineage import GAVE_WAY, Lineage, Phase, Run
from common.store.audit import record_change
from common.store.database import lock, one_as
from common.store.locks import COORDINATOR_LOCK
from common.store.tables import lineages, play_pause, runs


@dataclass(frozen=True, slots=True)
class Pause:
    actor: str
    created_at: datetime


def lineage_by_id(db: Connection, lineage_id: int) -> Lineage:
    lineage = one_as(Lineage, db, sa.select(lineages).where(lineages.c.id == lineage_id))
    assert lineage is not None, "lineages are never deleted"
    return lineage


def newest_lineage(db: Connection) -> Lineage | None:
    return one_as(Lineage, db, sa.select(lineages).order_by(lineages.c.id.desc()).limit(1))


def run_by_id(db: Connection, run_id: int) -> Run:
    run = one_as(Run, db, sa.select(runs).where(runs.c.id == run_id))
    assert run is not None, "retention keeps the recent runs"
    return run


def run_settings(db: Connection, run_id: int) -> dict[str, Any]:
    return dict(db.execute(sa.select(runs.c.settings).where(runs.c.id == run_id)).scalar_one())


def newest_run(db: Connection) -> Run | None:
    return one_as(Run, db, sa.select(runs).order_by(runs.c.id.desc()).limit(1))


def active_run(db: Connection) -> Run | None:
    """Only the newest run can be unfinished."""
    run = newest_run(db)
    return run if run and run.phase not in (Phase.DONE, Phase.FAILED) else None


def update_run(db: Connection, run_id: int, **changes: Any) -> None:
    db.execute(sa.update(runs).where(runs.c.id == run_id).values(changes))


def give_way(db: Connection, run_id: int, successor: str) -> None:
    update_run(db, run_id, phase=Phase.FAILED, note=f"{successor} {GAVE_WAY}")


def ask_for_gate(db: Connection) -> bool:
    """Ends the endless round now. False if none is in play, as during a gate: ask again later."""
    playing = sa.update(runs).where(runs.c.endless, runs.c.phase == Phase.PLAY)
    newest = runs.c.id == sa.select(sa.func.max(runs.c.id)).correlate(None).scalar_subquery()
    return db.execute(playing.where(newest).values(gate_asked=True)).rowcount == 1


def current_pause(db: Connection) -> Pause | None:
    return one_as(Pause, db, sa.select(play_pause))


def pause_play(db: Connection, actor: str) -> bool:
    """False if it was paused already. No gate decides after this has been committed."""
    lock(db, COORDINATOR_LOCK)
    added = insert(play_pause).values(actor=actor).on_conflict_do_nothing()
    if changed := db.execute(added.returning(play_pause.c.paused)).first() is not None:
        record_change(db, actor, "pause")
    return changed


def resume_play(db: Connection, actor: str) -> bool:
    """False if it was not paused."""
    if changed := db.execute(sa.delete(play_pause)).rowcount > 0:
        record_change(db, actor, "resume")
    return changed
