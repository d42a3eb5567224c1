"""Gives each row one role, so that nothing is measured on what was trained on."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from hashlib import blake2b
from typing import TYPE_CHECKING, Literal

from common.domain.example import Example, Role, in_context

if TYPE_CHECKING:
    from common.readers.near_duplicates import Signatures

Origin = Literal["train", "eval", "starter"]
# Rows by origin, label and role.
Tally = Counter[tuple[Origin, str, Role | None]]

USUAL_SHARE = 0.06
LARGEST_SHARE = 0.15
TEST_SHARE = 0.10
# A label's share grows until it has this many calibration rows and as many gate rows.
WANTED_ROWS = 50
MAX_RESERVED_ROWS = 5_000
_STARTER_SHARES = {Role.CALIBRATION: 0.10, Role.GATE: 0.08, Role.TEST: 0.12}
# When a new row joins clusters of different roles, the one that has shaped the model most wins.
_PRECEDENCE = (Role.TRAIN, Role.CALIBRATION, Role.GATE, Role.TEST)


@dataclass(frozen=True, slots=True)
class Entry:
    """A row to plan for. A stored one has its role; a new one has none."""

    example: Example
    origin: Origin
    role: Role | None = None


class Exclusion(Enum):
    CONFLICT = auto()  # the same text has another label
    OVERLAP = auto()  # a held-out row is too like one with another role
    SUPERSEDED = auto()  # a starter row is too like a user's


@dataclass
class Plan:
    """`roles` is parallel to the entries; `exclusions` has those that this plan excludes."""

    roles: list[Role | None]
    exclusions: dict[int, Exclusion] = field(default_factory=dict)

    def exclude(self, indexes: Iterable[int], reason: Exclusion) -> None:
        for index in indexes:
            if self.roles[index] is not Role.EXCLUDED:
                self.roles[index] = Role.EXCLUDED
                self.exclusions[index] = reason


def identity(example: Example) -> bytes:
    """Equal for rows whose text and context differ at most in white space."""
    text, context = " ".join(example.text.split()), " ".join(example.context.split())
    return blake2b(f"{context}\n{text}".encode(), digest_size=16).digest()


def tally(entries: Sequence[Entry], roles: Iterable[Role | None]) -> Tally:
    pairs = zip(entries, roles, strict=True)
    return Counter((entry.origin, entry.example.label, role) for entry, role in pairs)


def signed(entries: Sequence[Entry]) -> "Signatures":
    from common.readers.near_duplicates import signatures_of

    return signatures_of([in_context(e.example.text, e.example.context) for e in entries])


def plan_roles(
    entries: Sequence[Entry], signatures: "Signatures | None" = None, others: Tally | None = None
) -> Plan:
    """Stored rows come first, oldest first. The order of the new ones does not matter.

    Stored rows that resemble no new one may be left out, and counted in `others`.
    """
    import numpy as np

    from common.readers.near_duplicates import clusters, pairs_among

    identities = [identity(entry.example) for entry in entries]
    starter = [entry.origin == "starter" for entry in entries]

    def rank(index: int) -> tuple[object, ...]:
        # Starter rows go last, where they cannot alter the pairs among a user's rows.
        entry = entries[index]
        new = (identities[index], entry.origin, entry.example.label)
        return (starter[index], 1, new) if entry.role is None else (starter[index], 0, index)

    order = np.array(sorted(range(len(entries)), key=rank), np.intp)
    pairs = pairs_among(signed(entries) if signatures is None else signatures, order)

    plan = Plan([entry.role for entry in entries])
    plan.exclude(_conflicting(entries, identities), Exclusion.CONFLICT)
    plan.exclude((b for a, b in pairs if starter[a] != starter[b]), Exclusion.SUPERSEDED)

    undecided: dict[Origin, list[list[int]]] = {"train": [], "starter": []}
    for cluster in clusters(len(entries), ((a, b) for a, b in pairs if starter[a] == starter[b])):
        if members := _settle(cluster, entries, plan):
            undecided[entries[members[0]].origin].append(members)
    for origin, groups in undecided.items():
        groups.sort(key=lambda members: min(identities[index] for index in members))
        _reserve(groups, origin, entries, plan, others or Counter())
    return plan


def _conflicting(entries: Sequence[Entry], identities: list[bytes]) -> list[int]:
    keys = [(key, e.origin == "starter") for key, e in zip(identities, entries, strict=True)]
    first_labels: dict[tuple[bytes, bool], str] = {}
    disputed = {
        key
        for key, entry in zip(keys, entries, strict=True)
        if first_labels.setdefault(key, entry.example.label) != entry.example.label
    }
    return [index for index, key in enumerate(keys) if key in disputed]


def _settle(cluster: list[int], entries: Sequence[Entry], plan: Plan) -> list[int]:
    """Gives a cluster the role that its rows imply, or returns those still free to take any."""
    members = [index for index in cluster if entries[index].origin != "eval"]
    if not members:
        for index in cluster:
            plan.roles[index] = plan.roles[index] or Role.TEST
        return []
    plan.exclude((i for i in cluster if entries[i].origin == "eval"), Exclusion.OVERLAP)
    present = {plan.roles[index] for index in members}
    if present == {None}:
        return members
    # An excluded row may have been trained on, so its neighbours are not held out.
    role = next((role for role in _PRECEDENCE if role in present), Role.TRAIN)
    plan.exclude((i for i in members if plan.roles[i] not in (None, role)), Exclusion.OVERLAP)
    for index in members:
        plan.roles[index] = plan.roles[index] or role
    return []


def _quotas(rows: int, origin: Origin, has_eval: bool) -> dict[Role, int]:
    share = min(max(WANTED_ROWS / rows, USUAL_SHARE), LARGEST_SHARE)
    shares = {Role.CALIBRATION: share, Role.GATE: share, Role.TEST: 0 if has_eval else TEST_SHARE}
    if origin == "starter":
        shares = _STARTER_SHARES
    return {role: min(int(rows * part + 1e-9), MAX_RESERVED_ROWS) for role, part in shares.items()}


def _reserve(
    groups: list[list[int]], origin: Origin, entries: Sequence[Entry], plan: Plan, others: Tally
) -> None:
    """Tops up each label's held-out rows with whole clusters; the other clusters train."""
    every = others + tally(entries, plan.roles)
    has_eval = any(own == "eval" and role is Role.TEST for own, _, role in every)
    held: dict[str, Counter[Role | None]] = defaultdict(Counter)
    for (own, label, current), rows in every.items():
        if own == origin and current is not Role.EXCLUDED:
            held[label][current] = rows
    quotas = {label: _quotas(rows.total(), origin, has_eval) for label, rows in held.items()}

    def room(role: Role, sizes: dict[str, int]) -> float:
        """The unfilled share of the role's quota; 0 if the cluster overflows or dominates it."""
        least = 1.0
        for label, size in sizes.items():
            quota, taken = quotas[label][role], held[label][role]
            if taken + size > quota or size > max(2, quota // 4):
                return 0.0
            least = min(least, 1 - taken / quota)
        return least

    for members in groups:
        sizes: dict[str, int] = {}
        for index in members:
            label = entries[index].example.label
            sizes[label] = sizes.get(label, 0) + 1
        rooms = {role: room(role, sizes) for role in _PRECEDENCE[1:]}
        role = max(rooms, key=rooms.__getitem__) if any(rooms.values()) else Role.TRAIN
        for index in members:
            plan.roles[index] = role
            held[entries[index].example.label][role] += 1
