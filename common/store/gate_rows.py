"""Which rows a gate uses. Heads that met the same rows without end would come to fit them."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from statistics import fmean

import sqlalchemy as sa
from sqlalchemy import Connection
from sqlalchemy.dialects.postgresql import insert

from common.domain.example import Role
from common.domain.lineage import Lineage
from common.domain.policy import BENIGN
from common.settings.gate import GateConfig
from common.store import sources
from common.store.runs import newest_lineage
from common.store.tables import examples, gate_uses

# With fewer, only the loss of about a third of a category shows.
FEW_ROWS = 25
WORN_USES = 2_000

_DAY = timedelta(days=1)
_SHORTAGES = {
    "few": (
        "The gate has too few rows of {labels} to see any but large losses.",
        "{labels} 的门禁数据太少，只能发现很大的退步。",
    ),
    "resting": (
        "The gate's rows of {labels} have used up their daily tries, so gates come less often.",
        "{labels} 的门禁数据已用完每日次数，门禁间隔因此变长。",
    ),
    "worn": (
        "The gate's rows of {labels} have been tried thousands of times, and may flatter a head.",
        "{labels} 的门禁数据已使用数千次，结果可能过于乐观。",
    ),
}
_REMEDY = (" Import more labelled rows.", "请导入更多已标注的数据。")


@dataclass(frozen=True, slots=True)
class Shortage:
    code: str
    labels: tuple[str, ...]

    def text(self, *, chinese: bool = False) -> str:
        labels = ", ".join(self.labels)
        return _SHORTAGES[self.code][chinese].format(labels=labels) + _REMEDY[chinese]


@dataclass(frozen=True, slots=True)
class GateRow:
    id: int
    label: str
    uses: int
    resting: bool


def next_rows(db: Connection, lineage: Lineage, config: GateConfig) -> list[GateRow]:
    """The best rested of each label, so that a large pool rotates."""
    rested_at = sa.func.greatest(gate_uses.c.rested_at, sa.func.now())
    uses = sa.func.coalesce(gate_uses.c.uses, 0)
    order = rested_at, uses, examples.c.digest
    rank = sa.func.row_number().over(partition_by=examples.c.label, order_by=order)
    resting = rested_at + _DAY / config.tries_per_day > sa.func.now() + _DAY
    columns = uses.label("uses"), resting.label("resting"), rank.label("rank")
    pool = sa.select(examples.c.id, examples.c.label, *columns).outerjoin(gate_uses)
    ranked = pool.where(sources.rows_for(db, lineage, Role.GATE)).subquery()
    most = sa.case((ranked.c.label == BENIGN, config.benign_rows), else_=config.rows_per_category)
    chosen = sa.select(*ranked.c["id", "label", "uses", "resting"]).where(ranked.c.rank <= most)
    return [GateRow(*row) for row in db.execute(chosen)]


def count_try(db: Connection, ids: list[int], config: GateConfig) -> None:
    """A try costs a share of a day's rest. Gates that a person asks for run up no further debt."""
    now, rest = sa.func.now(), _DAY / config.tries_per_day
    own = sa.select(examples.c.id, sa.literal(1), now + rest).order_by(examples.c.id)
    first = insert(gate_uses).from_select(
        ["source_id", "uses", "rested_at"], own.where(sources.id_among(examples.c.id, ids))
    )
    later = sa.func.least(sa.func.greatest(gate_uses.c.rested_at, now) + rest, now + _DAY)
    again = {"uses": gate_uses.c.uses + 1, "rested_at": later}
    db.execute(first.on_conflict_do_update(index_elements=["source_id"], set_=again))


def rows_wanted(db: Connection, config: GateConfig) -> Shortage | None:
    if (lineage := newest_lineage(db)) is None:
        return None
    rows = next_rows(db, lineage, config)
    counts = Counter(row.label for row in rows)
    uses = {label: fmean(row.uses for row in rows if row.label == label) for label in counts}
    short = {
        "worn": {label for label in counts if uses[label] > WORN_USES},
        "resting": {row.label for row in rows if row.resting},
        "few": {label for label in lineage.labels if counts[label] < FEW_ROWS},
    }
    return next((Shortage(code, tuple(sorted(own))) for code, own in short.items() if own), None)
