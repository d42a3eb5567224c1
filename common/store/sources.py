"""Which stored rows a lineage may use, and for what."""

from collections.abc import Iterable, Mapping, Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.example import Role, Source
from common.domain.fix import IN_FORCE
from common.domain.lineage import Lineage, Method
from common.domain.policy import BENIGN
from common.store.runs import newest_lineage
from common.store.tables import examples, fixes

Condition = sa.ColumnElement[bool]

# Protected rows reach no judge, and so never get an intent.
NEEDS_INTENT = examples.c.intent.is_(None) & ~examples.c.protected

# The origin of rows that are stored only for the command that measures on them.
MEASURED = "measured"
# The origin of a fix's post. Only its fix trains on it, so no SFT version has learnt from it.
FIXED = "fix"
IMPORTED = examples.c.origin.not_in((MEASURED, FIXED))

# A row to whose text a fix in force gives another label.
OVERRULING = (
    (fixes.c.text == examples.c.text)
    & (fixes.c.context == examples.c.context)
    & (fixes.c.label != examples.c.label)
    & fixes.c.state.in_(IN_FORCE)
)

_STARTER = examples.c.origin == "starter"
_FIELDS = (
    *(examples.c.id, examples.c.text, examples.c.label, examples.c.context),
    *(sa.func.coalesce(examples.c.intent, ""), examples.c.protected, examples.c.dataset),
)
_SET_INTENTS = sa.text(
    "UPDATE examples SET intent = given.intent "
    "FROM unnest(CAST(:ids AS bigint[]), CAST(:intents AS text[])) AS given (id, intent) "
    "WHERE examples.id = given.id AND examples.intent IS NULL"
)


def has_user_rows(db: Connection, origin: str) -> bool:
    own = sa.exists().where(examples.c.origin == origin, examples.c.role != Role.EXCLUDED)
    return bool(db.scalar(sa.select(own)))


def training_rows(*, demo: bool, starter_rows: bool) -> Condition:
    """Beside a user's data every starter row trains, and does nothing else."""
    train = examples.c.role == Role.TRAIN
    if demo:
        return train & _STARTER
    usable_starter = _STARTER & (examples.c.role != Role.EXCLUDED)
    return (train & ~_STARTER & IMPORTED) | (usable_starter if starter_rows else sa.false())


def rows_for(db: Connection, lineage: Lineage, role: Role) -> Condition:
    known = examples.c.label.in_(lineage.labels)
    if role is Role.TRAIN:
        rows = training_rows(demo=lineage.demo, starter_rows=lineage.starter_rows)
        return known & rows & ~sa.exists().where(OVERRULING)
    if role is Role.TEST and has_user_rows(db, "eval"):
        return known & (examples.c.role == role) & (examples.c.origin == "eval")
    return known & (examples.c.role == role) & (_STARTER if lineage.demo else ~_STARTER)


def count_by_label(db: Connection, rows: Condition) -> dict[str, int]:
    counts = sa.select(examples.c.label, sa.func.count()).where(rows).group_by(examples.c.label)
    return dict(db.execute(counts).all())


def prevalence(db: Connection, lineage: Lineage) -> dict[str, int]:
    """Rows by label in the data that the calibration rows were drawn from."""
    return count_by_label(db, examples.c.origin == ("starter" if lineage.demo else "train"))


def load_sources(db: Connection, rows: Condition, most_per_label: int) -> list[Source]:
    """A fixed sample in a fixed order: digests are random and never change."""
    rank = (
        sa.func.row_number()
        .over(partition_by=examples.c.label, order_by=examples.c.digest)
        .label("rank")
    )
    ranked = sa.select(examples.c.id, rank).where(rows).subquery()
    chosen = sa.select(*_FIELDS).join(ranked, ranked.c.id == examples.c.id)
    sample = chosen.where(ranked.c.rank <= most_per_label).order_by(examples.c.digest)
    return [Source(*row) for row in db.execute(sample)]


def sources_by_id(db: Connection, ids: Sequence[int], rows: Condition) -> list[Source]:
    """In the order of `ids`, repeats included, leaving out any that are no longer in `rows`."""
    found = db.execute(sa.select(*_FIELDS).where(id_among(examples.c.id, ids), rows))
    by_id = {row[0]: Source(*row) for row in found}
    return [by_id[source_id] for source_id in ids if source_id in by_id]


def id_among(column: sa.ColumnElement[int], ids: Iterable[int]) -> Condition:
    return column == sa.any_(sa.literal(list(set(ids)), sa.ARRAY(sa.BigInteger)))


def attackable_ids(db: Connection, rows: Condition) -> dict[int, tuple[str, str]]:
    """The label and the dataset of each."""
    ready = rows & ~examples.c.protected & examples.c.intent.is_not(None)
    found = db.execute(sa.select(*examples.c["id", "label", "dataset"]).where(ready).order_by("id"))
    return {source_id: (label, dataset) for source_id, label, dataset in found}


def can_play(db: Connection, lineage: Lineage) -> bool:
    """Whether there is a violation to rewrite, and a benign row for its counterpart."""
    if lineage.method is Method.BASE:
        return False
    rewritable = rows_for(db, lineage, Role.TRAIN) & ~examples.c.protected
    kinds = examples.c.label == BENIGN, examples.c.label != BENIGN
    return all(db.execute(sa.select(*(sa.exists().where(rewritable, k) for k in kinds))).one())


def without_intent(db: Connection, limit: int) -> list[Source]:
    """Of the newest lineage's training rows. An evaluation asks for those of its own targets."""
    if (lineage := newest_lineage(db)) is None or lineage.method is Method.BASE:
        return []
    due = sa.select(*_FIELDS).where(NEEDS_INTENT, rows_for(db, lineage, Role.TRAIN))
    return [Source(*row) for row in db.execute(due.limit(limit))]


def set_intents(db: Connection, intents: Mapping[int, str]) -> None:
    """A reference intent is written once and never changes."""
    if intents:
        db.execute(_SET_INTENTS, {"ids": list(intents), "intents": list(intents.values())})
