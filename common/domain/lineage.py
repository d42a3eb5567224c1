"""A line of versions that starts with one SFT, and the runs that extend it."""

from dataclasses import dataclass
from enum import StrEnum

from common.domain.policy import Policy


class Method(StrEnum):
    """What follows SFT. All but the first are baselines."""

    SELF_PLAY = "self_play"  # attacks on the head, and GRPO
    BASE = "base"  # no training, not even SFT
    OFFLINE = "offline"  # attacks on the SFT version, and the supervised loss
    PICL = "picl"  # attacks on the head, and the supervised loss with a consistency term
    AUGMENTATION = "augmentation"  # random rewrites, and the supervised loss

    @property
    def supervised(self) -> bool:
        """Lessons then go straight to the learner, with no responses to sample or score."""
        return self is not Method.SELF_PLAY


@dataclass(frozen=True, slots=True)
class Lineage:
    """A `demo` lineage has seen the starter corpus alone."""

    id: int
    defender: str
    labels: tuple[str, ...]
    policy: Policy
    demo: bool
    starter_rows: bool
    method: Method = Method.SELF_PLAY
    # The ids of the strategies that none of its versions has been trained on.
    held_out: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Version:
    """Generation 0 is the SFT version. The newest of a lineage is its head."""

    id: int
    lineage_id: int
    generation: int
    folder: str
    checksums: dict[str, str]
    groups: int
    metrics: dict[str, float]
    pruned: bool
    # Set for a head that only takes training back to that version, whose folder it shares.
    restored_from: int | None = None
    pinned: bool = False
    # Rolled back from. Only an operator can make it serve again.
    rejected: bool = False

    @property
    def name(self) -> str:
        return f"v{self.id}-{self.folder[:8]}"


class Phase(StrEnum):
    SFT = "sft"
    BEFORE = "before"
    PLAY = "play"
    DRAIN = "drain"
    GATE = "gate"
    AFTER = "after"
    DONE = "done"
    FAILED = "failed"


# How the note ends of a run that failed only because something else was wanted.
GAVE_WAY = "took its place."


@dataclass(frozen=True, slots=True)
class Run:
    """An `endless` run is one round between two gates, and another follows it."""

    id: int
    lineage_id: int
    phase: Phase
    minutes: float
    endless: bool
    inputs: str
    played_seconds: float
    note: str
    # Set for a run of an experiment, which only trains, in a lineage of its own.
    variant: str = ""
    # A fix has ended the round early.
    gate_asked: bool = False

    @property
    def progress(self) -> float:
        return min(1.0, self.played_seconds / (60 * self.minutes)) if self.minutes else 1.0
