"""A post that was judged wrongly, on its way to being judged rightly in any disguise."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Literal

# Where a fix was given.
Channel = Literal["cli", "console", "api", "review"]


class FixState(StrEnum):
    WAITING = "waiting"  # for approval; nothing trains on it
    QUEUED = "queued"  # for the loop
    TRAINING = "training"
    GATING = "gating"  # learnt by the head, which is yet to become the champion
    SHIPPED = "shipped"
    FAILED = "failed"
    REJECTED = "rejected"
    REPLACED = "replaced"  # by a fix that gives the same post another label
    UNDONE = "undone"


UNDER_WAY = (FixState.QUEUED, FixState.TRAINING, FixState.GATING)
IN_FORCE = (*UNDER_WAY, FixState.SHIPPED)


class Note(StrEnum):
    """What its owner should know of a fix."""

    ALREADY_RIGHT = "already_right"
    PROTECTED = "protected"
    CONTRADICTS_FIX = "contradicts_fix"
    OVERRULES_ROW = "overrules_row"
    WAS_HELD_OUT = "was_held_out"
    ALLOW_LIST = "allow_list"
    DENY_LIST = "deny_list"
    UNTRAINED_LABEL = "untrained_label"
    NO_SELF_PLAY = "no_self_play"
    FROM_DEMO = "from_demo"
    WEAK_VARIANTS = "weak_variants"
    NOT_LEARNT = "not_learnt"
    GATE_REFUSED = "gate_refused"
    JOBS_FAILED = "jobs_failed"


NOTES = {
    Note.ALREADY_RIGHT: "The champion already judged the post and its variants rightly.",
    Note.PROTECTED: "The post may involve minors, so it is trained as written and never rewritten.",
    Note.CONTRADICTS_FIX: "Another fix gives this post another label. The last one approved holds.",
    Note.OVERRULES_ROW: "A training row has this text with another label, and is set aside.",
    Note.WAS_HELD_OUT: "Held-out rows resemble this post, and no longer measure anything.",
    Note.ALLOW_LIST: "The allow list hides a part of this post from the model, so it may pass.",
    Note.DENY_LIST: "The deny list flags this post whatever the model learns. "
    "Remove the entry or allow the phrase with `pasp lists`, then give the fix again.",
    Note.UNTRAINED_LABEL: "The model was trained without this category. "
    "Import rows of it, then give the fix again.",
    Note.NO_SELF_PLAY: "This lineage does not train. Choose another learner.method.",
    Note.FROM_DEMO: "It was given during the demo. Approve it again to apply it to your own data.",
    Note.WEAK_VARIANTS: "The post is judged rightly, but fewer of its variants than were aimed at.",
    Note.NOT_LEARNT: "The model did not learn it in the tries allowed. "
    "Check its label, or import more posts like it.",
    Note.GATE_REFUSED: "The gate refused the version that had learnt it. See `pasp versions`.",
    Note.JOBS_FAILED: "A job that measured it kept failing. See the services' logs.",
}


@dataclass(frozen=True, slots=True)
class Share:
    count: int
    total: int

    @property
    def rate(self) -> float | None:
        return self.count / self.total if self.total else None


@dataclass(frozen=True, slots=True)
class Measure:
    """How one version fares, with word lists off.

    `label` and `action` are its verdict on the post. `variants` are the valid ones that it gets
    right: flagged for a violation, passed for a benign post. The last two are of test rows.
    """

    version_id: int
    label: str
    action: str
    variants: Share
    false_positives: Share
    recall: Share


@dataclass(frozen=True, slots=True)
class Fix:
    id: int
    text: str
    context: str
    label: str
    actor: str
    channel: Channel
    state: FixState
    # How often it was given again.
    repeats: int
    notes: tuple[Note, ...]
    tries: int
    # Its row among the examples, from approval on.
    source_id: int | None
    # The lineage that last trained on it.
    lineage_id: int | None
    # No version up to this one has learnt from it.
    clean_version_id: int | None
    before: Measure | None
    after: Measure | None
    created_at: datetime
    changed_at: datetime
