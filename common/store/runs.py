"""Lineages and runs."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.lineage import Lineage, Phase, Run
from common.store.database import one_as
from common.store.tables import lineages, runs


def lineage_by_id(db: Connection, lineage_id: int) -> Lineage:
    lineage = one_as(Lineage, db, sa.select(lineages).where(lineages.c.id == lineage_id))
    assert lineage is not None, "lineages are never deleted"
    return lineage


def newest_lineage(db: Connection) -> Lineage | None:
    return one_as(Lineage, db, sa.select(lineages).order_by(lineages.c.id.desc()).limit(1))


def run_by_id(db: Connection, run_id: int) -> Run:
    run = one_as(Run, db, sa.select(runs).where(runs.c.id == run_id))
    assert run is not None, "runs are never deleted"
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
