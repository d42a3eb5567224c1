"""Stores examples with their roles, all or nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from hashlib import blake2b

import sqlalchemy as sa
from sqlalchemy import Connection
from sqlalchemy.dialects.postgresql import ARRAY

from common.domain.example import Example, Role
from common.domain.policy import BENIGN
from common.readers.examples import storable
from common.readers.roles import (
    WANTED_ROWS,
    Entry,
    Exclusion,
    Origin,
    Tally,
    identity,
    plan_roles,
    signed,
    tally,
)
from common.store.database import copy_rows, lock
from common.store.forgotten import forgotten_among
from common.store.locks import IMPORT_LOCK
from common.store.policies import current_policy
from common.store.sources import IMPORTED, Condition, id_among
from common.store.tables import examples, experience

# With fewer test rows, a category's recall is uncertain by more than about 20 points.
MIN_MEASURABLE_ROWS = 20


@dataclass(frozen=True)
class Batch:
    dataset: str
    origin: Origin
    examples: Sequence[Example]


@dataclass
class ImportReport:
    """The counts are of this call; `totals` has all of the user's rows, by label and role."""

    added: int = 0
    known: int = 0
    repeated: int = 0
    relabelled: int = 0
    protected: int = 0
    conflicts: int = 0
    overlaps: int = 0
    superseded: int = 0
    forgotten: int = 0
    # Where the first few conflicts are, without their text.
    conflict_places: list[str] = field(default_factory=list)
    totals: dict[str, dict[str, int]] = field(default_factory=dict)

    def notices(self) -> list[str]:
        roles = sum(map(Counter, self.totals.values()), Counter[str]())
        in_use = ", ".join(f"{roles[role]:,} {role}" for role in Role if roles[role])
        lines = [
            f"Imported {self.added:,} new rows"
            + (f"; {self.known:,} were already there" if self.known else "")
            + (f"; {self.repeated:,} were repeats" if self.repeated else "")
            + (f". Your rows by role: {in_use}." if in_use else ".")
        ]
        counted = (
            (self.relabelled, "texts now have the label given in this import."),
            (
                self.conflicts,
                "rows have the same text but conflicting labels, and neither train nor measure "
                f"({'; '.join(self.conflict_places)}). To resolve one, keep only its right "
                "label in the file and run `pasp import FILE --relabel`.",
            ),
            (
                self.overlaps,
                "held-out rows overlap training data, as copies or near-duplicates, and are "
                "kept out of evaluation.",
            ),
            (self.superseded, "starter rows resemble yours and are no longer used."),
            (self.forgotten, "rows were erased with `pasp forget`, and are left out."),
            (self.protected, "rows may involve minors and will never be rewritten or sent out."),
        )
        lines += [f"{count:,} {sentence}" for count, sentence in counted if count]
        benign = self.totals.get(BENIGN, {})
        if Role.TRAIN in benign and (held := benign.get(Role.CALIBRATION, 0)) < WANTED_ROWS:
            lines.append(
                f"Only {held} benign rows set the thresholds, which will be high, so that many "
                "violations pass. Import some hundreds of ordinary posts, or better thousands."
            )
        tested = {label: rows.get(Role.TEST, 0) for label, rows in self.totals.items()}
        if small := [f"{label} ({n})" for label, n in tested.items() if n < MIN_MEASURABLE_ROWS]:
            lines.append(
                f"Too small to measure, with under {MIN_MEASURABLE_ROWS} test rows: "
                f"{', '.join(small)}. Import more rows of these categories."
            )
        return lines


@dataclass(frozen=True, slots=True)
class Row:
    digest: bytes
    entry: Entry
    dataset: str
    # Its position among the examples of its batch; 0 for a stored row.
    number: int = 0


def import_examples(
    db: Connection, batches: Iterable[Batch], relabel: bool = False
) -> ImportReport:
    """With `relabel`, a text's label here replaces any other that is stored for it."""
    report = ImportReport()
    batches = _without_forgotten(db, list(batches), report)
    lock(db, IMPORT_LOCK)
    given = distinct_rows(_without_guards(db, batches) if relabel else batches, report)
    first_stored: dict[bytes, datetime] = {}
    if relabel:
        report.relabelled = _drop_outvoted(db, given, first_stored)
    known = set(db.scalars(sa.select(examples.c.digest).where(_among(given))))
    new = [row for digest, row in given.items() if digest not in known]
    report.added, report.known = len(new), len(known)
    if new:
        _add(db, new, report)
    # `pasp forget` tells by this date which versions have learnt from a text.
    for moment in set(first_stored.values()):
        dated = _among(digest for digest, own in first_stored.items() if own == moment)
        db.execute(sa.update(examples).where(dated).values(created_at=moment, relabelled=True))
    report.totals = _totals(db)
    return report


def _without_forgotten(db: Connection, batches: list[Batch], report: ImportReport) -> list[Batch]:
    erased = forgotten_among(
        db, (t for b in batches for e in b.examples for t in (e.text, e.context))
    )
    kept = []
    for batch in batches:
        rows = [e for e in batch.examples if e.text not in erased and e.context not in erased]
        if batch.origin != "starter":
            report.forgotten += len(batch.examples) - len(rows)
        kept.append(replace(batch, examples=rows))
    return kept


def _without_guards(db: Connection, batches: Iterable[Batch]) -> Iterator[Batch]:
    """Our CSV files put ' before a text that would run as a formula; it is still that text."""

    def readings(example: Example) -> list[Example]:
        texts = example.text, example.text.removeprefix("'")
        contexts = example.context, example.context.removeprefix("'")
        return [Example(text, example.label, context) for text in texts for context in contexts]

    for batch in batches:
        guarded = {e: readings(e) for e in batch.examples if "'" in (e.text[:1], e.context[:1])}
        possible = {identity(one) for own in guarded.values() for one in own}
        stored = {identity(row.entry.example) for row in _stored_as(db, possible)}
        bare = (
            next((one for one in guarded.get(example, ()) if identity(one) in stored), example)
            for example in batch.examples
        )
        yield replace(batch, examples=list(bare))


def distinct_rows(batches: Iterable[Batch], report: ImportReport) -> dict[bytes, Row]:
    rows: dict[bytes, Row] = {}
    for batch in batches:
        dataset = storable(batch.dataset)
        for number, given in enumerate(batch.examples, 1):
            example = Example(storable(given.text), given.label, storable(given.context))
            digest = _digest(identity(example), batch.origin, example.label)
            report.repeated += digest in rows
            rows.setdefault(digest, Row(digest, Entry(example, batch.origin), dataset, number))
    return rows


def _digest(text_identity: bytes, origin: Origin, label: str) -> bytes:
    return blake2b(text_identity + f"{origin} {label}".encode(), digest_size=16).digest()


def _among(digests: Iterable[bytes]) -> Condition:
    listed = sa.func.unnest(sa.literal(list(digests), ARRAY(sa.LargeBinary)))
    return examples.c.digest.in_(sa.select(listed))


def _stored_as(db: Connection, identities: Iterable[bytes]) -> list[Row]:
    """Under any label and origin."""
    kinds = {(origin, label) for origin, label, _ in _stored_tally(db)}
    return _stored(db, _among(_digest(key, *kind) for key in identities for kind in kinds))


def _stored_tally(db: Connection) -> Tally:
    columns = examples.c["origin", "label", "role"]
    counts = db.execute(sa.select(*columns, sa.func.count()).where(IMPORTED).group_by(*columns))
    return Counter({(row.origin, row.label, Role(row.role)): row[3] for row in counts})


def _stored(db: Connection, which: Condition) -> list[Row]:
    columns = examples.c["digest", "text", "label", "context", "origin", "role", "dataset"]
    return [
        Row(digest, Entry(Example(text, label, context), origin, Role(role)), dataset)
        for digest, text, label, context, origin, role, dataset in db.execute(
            sa.select(*columns).where(IMPORTED, which).order_by(examples.c.id)
        )
    ]


def _drop_outvoted(
    db: Connection, given: dict[bytes, Row], first_stored: dict[bytes, datetime]
) -> int:
    """Deletes the rows of each text whose one label in `given` differs from a stored one.

    `first_stored` gets the date of each row in `given` that takes another's place.
    """
    labels: dict[bytes, set[str]] = {}
    for row in given.values():
        labels.setdefault(identity(row.entry.example), set()).add(row.entry.example.label)
    found = (row for row in _stored_as(db, labels) if row.entry.origin != "starter")
    stored = [(identity(row.entry.example), row) for row in found]
    outvoted = {
        key
        for key, row in stored
        if len(labels.get(key, ())) == 1 and row.entry.example.label not in labels[key]
    }
    doomed = [(key, row) for key, row in stored if key in outvoted]
    gone = sa.delete(examples).where(_among(row.digest for _, row in doomed))
    deleted = db.execute(gone.returning(*examples.c["id", "digest", "created_at"])).all()
    db.execute(
        sa.delete(experience).where(id_among(experience.c.source_id, (r.id for r in deleted)))
    )
    dates = {row.digest: row.created_at for row in deleted}
    since = {key: dates[row.digest] for key, row in reversed(doomed)}
    # The model may have seen such a text under its old label, so it can measure nothing.
    # It keeps its file too: rows are drawn by file, which would favour a list of corrections.
    seen = {key: row.dataset for key, row in doomed if row.entry.origin == "train"}
    for digest, row in given.items():
        if (key := identity(row.entry.example)) in seen:
            role = Role.TRAIN if row.entry.origin == "train" else Role.EXCLUDED
            entry = Entry(row.entry.example, row.entry.origin, role)
            given[digest] = Row(digest, entry, seen[key], row.number)
        if key in since:
            first_stored[digest] = since[key]
    return len(outvoted)


def _add(db: Connection, new: list[Row], report: ImportReport) -> None:
    from common.readers.minors import is_protected
    from common.store.resembling import resembling, store_signatures

    # By digest, so that ids, and with them later plans, do not depend on the order of a file.
    new = sorted(new, key=lambda row: row.digest)
    near = resembling(db, IMPORTED, signed([row.entry for row in new]))
    stored = _stored(db, id_among(examples.c.id, near.ids))
    rows = stored + new
    others = _stored_tally(db) - tally([r.entry for r in stored], [r.entry.role for r in stored])
    plan = plan_roles([row.entry for row in rows], near.signatures, others)

    if demoted := [rows[index].digest for index in plan.exclusions if index < len(stored)]:
        db.execute(sa.update(examples).where(_among(demoted)).values(role=Role.EXCLUDED.value))
    values = []
    for row, role in zip(rows[len(stored) :], plan.roles[len(stored) :], strict=True):
        example, origin = row.entry.example, row.entry.origin
        protected = is_protected(example)
        report.protected += protected and origin != "starter"
        content = (example.text, example.context, example.label)
        values.append((row.digest, *content, row.dataset, origin, str(role), protected))
    columns = "digest, text, context, label, dataset, origin, role, protected"
    copy_rows(db, examples, columns, values)
    store_signatures(db, [row.digest for row in new], near.signatures[len(stored) :])

    reasons = Counter(
        reason
        for index, reason in plan.exclusions.items()
        if rows[index].entry.origin != "starter" or reason is Exclusion.SUPERSEDED
    )
    report.conflicts, report.overlaps = reasons[Exclusion.CONFLICT], reasons[Exclusion.OVERLAP]
    report.superseded = reasons[Exclusion.SUPERSEDED]
    report.conflict_places = _places(
        rows[index] for index, reason in plan.exclusions.items() if reason is Exclusion.CONFLICT
    )


def _places(conflicting: Iterable[Row]) -> list[str]:
    sides: dict[bytes, list[str]] = {}
    for row in sorted(conflicting, key=lambda row: (row.number == 0, row.dataset, row.number)):
        if row.entry.origin != "starter":
            place = f"text {row.number} of" if row.number else "an earlier import of"
            side = f"{row.entry.example.label} in {place} {row.dataset}"
            sides.setdefault(identity(row.entry.example), []).append(side)
    return [" but ".join(both[:3]) for both in list(sides.values())[:5]]


def _totals(db: Connection) -> dict[str, dict[str, int]]:
    totals: dict[str, dict[str, int]] = {}
    for (origin, label, role), rows in sorted(_stored_tally(db).items(), key=lambda c: c[0][1:]):
        if origin != "starter":
            own = totals.setdefault(label, {})
            own[str(role)] = own.get(str(role), 0) + rows
    if totals and (policy := current_policy(db)):
        totals |= {c.id: {} for c in policy.categories if c.enabled and c.id not in totals}
    return totals
