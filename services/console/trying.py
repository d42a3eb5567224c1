"""Asks the workers about a typed text. The console has no model, so it can only leave jobs."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.example import Example, Role, Source
from common.domain.lineage import Lineage, Version
from common.domain.policy import BENIGN
from common.domain.verdict import Item
from common.jobs.leases import Ticket, add_jobs
from common.jobs.tasks import PREPARE, READ, Goal, Question, Search
from common.readers.minors import is_protected
from common.store import sources, tries
from common.store.attempts import new_episodes
from common.store.database import all_as, lock
from common.store.forgotten import refuse_forgotten
from common.store.runs import lineage_by_id
from common.store.tables import examples, versions
from common.store.tries import Try
from common.store.versions import champion, head_of, sft_of, version_by_id
from services.console.visit import Refusal

MAX_TEXT_CHARS = 1000
MAX_CONTEXT_CHARS = 500
MAX_WAITING = 3
ATTEMPTS = 12
LISTED_VERSIONS = 40
COVER_ROWS = 64

# A typed text is no row of `examples`, whose ids start at 1.
_NO_ROW = 0


@dataclass(frozen=True, slots=True)
class Choices:
    """A role is resolved when the form is sent, since the head may change every few seconds."""

    roles: dict[str, Version]
    recent: list[Version]

    @property
    def usual(self) -> tuple[str, str]:
        """The first version that there is, and the next that differs from it."""
        first, *others = self.roles
        return first, next((r for r in others if self.roles[r] != self.roles[first]), "")

    def roles_of(self, version_id: int) -> list[str]:
        return [role for role, version in self.roles.items() if version.id == version_id]


def version_choices(db: Connection) -> Choices:
    kept = sa.select(versions).where(~versions.c.pruned).order_by(versions.c.id.desc())
    recent = all_as(Version, db, kept.limit(LISTED_VERSIONS))
    if not recent:
        return Choices({}, [])
    newest = recent[0].lineage_id
    roles = {"champion": champion(db), "sft": sft_of(db, newest), "head": head_of(db, newest)}
    return Choices({role: version for role, version in roles.items() if version}, recent)


def start_try(
    db: Connection, owner: str, item: Item, chosen: Sequence[str]
) -> tuple[int, list[Ticket]]:
    """Each of `chosen` is a role or a version's id. Send the tickets after the commit."""
    _check_length(item)
    refuse_forgotten(db, item.text, item.context)
    _take_turn(db, owner)
    _check_room(db, owner)
    roles = version_choices(db).roles
    ids = [roles[one].id if one in roles else _number(one) for one in chosen]
    ids = [_with_files(db, version_id).id for version_id in dict.fromkeys(ids)]
    tried = tries.add_try(db, owner, item, ids)
    tries.hold_versions(db, owner, tried.id)
    questions = [Question(side.evaluation_id, side.version_id, item) for side in tried.sides]
    return tried.id, add_jobs(db, map(READ, questions))


def own_try(db: Connection, owner: str, try_id: int) -> Try:
    if (tried := tries.find_try(db, owner, try_id)) is None:
        raise Refusal(404, "try.gone", minutes=tries.KEPT_MINUTES)
    return tried


def is_shielded(item: Item) -> bool:
    """An attack takes the text for a violation, whichever, so any mention of a minor is enough."""
    return is_protected(Example(item.text, "violation", item.context))


def attackable_labels(db: Connection, tried: Try) -> list[str]:
    """The violations that all its versions know."""
    found = [version_by_id(db, side.version_id) for side in tried.sides]
    known = [lineage_by_id(db, version.lineage_id).labels for version in found if version]
    shared = [label for own in known[:1] for label in own if all(label in k for k in known)]
    return [label for label in shared if label != BENIGN]


def start_attack(db: Connection, owner: str, try_id: int, label: str) -> list[Ticket]:
    """Once for each try, on each of its versions."""
    _take_turn(db, owner)
    tried = own_try(db, owner, try_id)
    if tried.label:
        return []
    if is_shielded(tried.item):
        raise Refusal(400, "try.protected")
    if label not in attackable_labels(db, tried):
        raise Refusal(400, "try.no_label")
    if not all(side.reading for side in tried.sides):
        raise Refusal(409, "try.not_read")
    _check_room(db, owner)
    source, searches = Source(_NO_ROW, tried.item.text, label, tried.item.context), []
    for side in tried.sides:
        lineage = lineage_by_id(db, _with_files(db, side.version_id).lineage_id)
        search = Search(
            Goal.ESCAPE,
            lineage.id,
            seed=tried.id,
            episodes=new_episodes(db, [source]),
            cover=_cover(db, lineage),
            evaluation_id=side.evaluation_id,
            version_id=side.version_id,
            held_out=lineage.held_out,
            attempts=ATTEMPTS,
            tried=True,
        )
        searches.append(search)
    tries.mark_attacked(db, tried.id, label)
    tries.hold_versions(db, owner, tried.id)
    return add_jobs(db, map(PREPARE, searches))


def _check_length(item: Item) -> None:
    if not item.text.strip():
        raise Refusal(400, "try.no_text")
    if len(item.text) > MAX_TEXT_CHARS or len(item.context) > MAX_CONTEXT_CHARS:
        raise Refusal(400, "try.too_long", text=MAX_TEXT_CHARS, context=MAX_CONTEXT_CHARS)


def _take_turn(db: Connection, owner: str) -> None:
    """Or two requests at once could both find room."""
    lock(db, f"tries of {owner}")


def _check_room(db: Connection, owner: str) -> None:
    if tries.count_waiting(db, owner) >= MAX_WAITING:
        raise Refusal(429, "try.too_many", most=MAX_WAITING)


def _number(choice: str) -> int:
    if not (choice.isdecimal() and len(choice) < 19):
        raise Refusal(400, "try.no_version")
    return int(choice)


def _with_files(db: Connection, version_id: int) -> Version:
    """The row stays locked until the try's evaluation, which keeps its files, is committed."""
    own = sa.select(versions).where(versions.c.id == version_id, ~versions.c.pruned)
    if not (found := all_as(Version, db, own.with_for_update(read=True))):
        raise Refusal(400, "try.no_version")
    return found[0]


def _cover(db: Connection, lineage: Lineage) -> tuple[Source, ...]:
    rows = sources.rows_for(db, lineage, Role.TRAIN) & ~examples.c.protected
    benign = sa.select(examples.c.id).where(rows, examples.c.label == BENIGN)
    ids = list(db.scalars(benign.order_by(examples.c.digest).limit(COVER_ROWS)))
    return tuple(sources.sources_by_id(db, ids, rows))
