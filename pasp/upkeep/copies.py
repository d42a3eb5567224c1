"""Finds where a text is stored, and which versions have learnt from it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import ahocorasick
import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.example import Role
from common.domain.lineage import Method
from common.errors import PaspError
from common.readers.examples import storable
from common.readers.records import excerpt
from common.store.forgotten import bare_text
from common.store.sources import Condition, id_among
from common.store.tables import examples, fixes, lineages, reviews, versions

# Each has an id, a text and a context. Texts typed on the Try page all go, whatever they are.
HOLDING_POSTS = (examples, fixes, reviews)
_STREAMED = {"yield_per": 5_000}


@dataclass(frozen=True)
class Request:
    texts: Sequence[str] = ()
    ids: Sequence[int] = ()
    datasets: Sequence[str] = ()


@dataclass(frozen=True)
class Copies:
    """Ids by table, of rows whose text or context is one of `texts` or only quotes one."""

    texts: set[str]
    same: dict[str, list[int]] = field(default_factory=dict)
    quoting: dict[str, list[int]] = field(default_factory=dict)
    stored: set[str] = field(default_factory=set)

    def rows_of(self, table: sa.Table) -> Condition:
        return id_among(table.c.id, self.same[table.name])

    @property
    def source_ids(self) -> list[int]:
        return self.same[examples.name]


def find_copies(db: Connection, request: Request) -> Copies:
    found = Copies(_asked_for(db, request))
    quotes = ahocorasick.Automaton()
    for text in found.texts:
        quotes.add_word(text, None)
    quotes.make_automaton()
    for table in HOLDING_POSTS:
        same, quoting = found.same.setdefault(table.name, []), []
        rows = sa.select(*table.c["id", "text", "context"]).order_by("id")
        for row_id, *parts in db.execute(rows, execution_options=_STREAMED):
            bare = {bare_text(part) for part in parts if part}
            if copied := bare & found.texts:
                same.append(row_id)
                found.stored.update(copied)
            elif any(next(quotes.iter(part), None) for part in bare):
                quoting.append(row_id)
        if quoting:
            found.quoting[str(table.name)] = quoting
    return found


def _asked_for(db: Connection, request: Request) -> set[str]:
    """In their bare form."""
    with_id = sa.select(*examples.c["id", "text"]).where(id_among(examples.c.id, request.ids))
    by_id: dict[int, str] = dict(db.execute(with_id).all())
    if unknown := sorted(set(request.ids) - by_id.keys()):
        raise PaspError(f"No stored row has the id {unknown[0]}. Give its text instead.")
    texts = [*request.texts, *by_id.values()]
    for name in map(storable, request.datasets):
        own = db.scalars(sa.select(examples.c.text).where(examples.c.dataset == name)).all()
        if not own:
            names = db.scalars(sa.select(examples.c.dataset).distinct().order_by("dataset")).all()
            raise PaspError(
                f"No dataset is called {excerpt(name)}. There are: {', '.join(names) or 'none'}."
            )
        texts += own
    if not (bare := set(map(bare_text, texts)) - {""}):
        raise PaspError("There is no text to forget. Give a TEXT, --id, --file or --dataset.")
    return bare


@dataclass(frozen=True)
class Learner:
    """A version that may have learnt from an erased text."""

    id: int
    lineage_id: int
    has_files: bool


def learners_of(db: Connection, source_ids: Collection[int]) -> list[Learner]:
    """It errs on the side of listing one: a row that could be drawn counts as drawn."""
    own = id_among(examples.c.id, source_ids)

    def first_stored(rows: Condition) -> datetime | None:
        return db.scalar(sa.select(sa.func.min(examples.c.created_at)).where(own, rows))

    # An excluded row may have been trained on before it was excluded.
    trainable = examples.c.role.in_((Role.TRAIN, Role.EXCLUDED))
    starter = examples.c.origin == "starter"
    # A head that was reset has the weights of an earlier version.
    base = versions.alias()
    trained_at = sa.func.coalesce(base.c.created_at, versions.c.created_at)
    ways: list[Condition] = [
        lineage & (trained_at >= since)
        for lineage, rows in (
            (lineages.c.demo, starter & trainable),
            (~lineages.c.demo & lineages.c.starter_rows, starter),
            (~lineages.c.demo, (examples.c.origin == "train") & trainable),
        )
        if (since := first_stored(rows))
    ]
    last_clean = sa.select(sa.func.min(fixes.c.clean_version_id))
    if clean := db.scalar(last_clean.where(id_among(fixes.c.source_id, source_ids))):
        played = sa.func.coalesce(base.c.generation, versions.c.generation) > 0
        ways.append(played & (sa.func.coalesce(base.c.id, versions.c.id) > clean))
    found = (
        sa.select(versions.c.id, versions.c.lineage_id, ~versions.c.pruned)
        .join_from(versions, lineages)
        .outerjoin(base, base.c.id == versions.c.restored_from)
        .where(lineages.c.method != Method.BASE, sa.or_(sa.false(), *ways))
    )
    return [Learner(*row) for row in db.execute(found.order_by(versions.c.id))]
