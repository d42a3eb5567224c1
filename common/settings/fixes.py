"""How a wrong verdict is put right."""

from pydantic import Field

from common.settings.section import Section


class FixesConfig(Section, frozen=True):
    max_waiting: int = Field(1_000, ge=0)
    """The most fixes that may wait for approval; further feedback is refused."""
    max_chars: int = Field(2_000, ge=1)
    """The longest post, context included, that can be given as a fix."""
    per_round: int = Field(50, ge=1)
    """The most fixes that are trained at one time; the others stay queued."""
    share: float = Field(0.5, gt=0, le=0.75)
    """The most of training's searches that go to the fixes being trained."""
    share_per_fix: float = Field(0.125, gt=0, le=0.75)
    """The most that go to each of them. A post that is drilled harder costs recall elsewhere."""
    shipped_share: float = Field(0.05, ge=0, le=0.75)
    """The most that go to shipped fixes at other times, so that they are not forgotten."""
    variants: int = Field(100, ge=1)
    """The fresh variants of each post on which a version is measured."""
    target: float = Field(0.9, gt=0, le=1)
    """The share of a post's valid variants that should be judged rightly."""
    versions_per_try: int = Field(5, ge=1)
    """The most versions that are trained before the gate is asked."""
    max_tries: int = Field(3, ge=1)
    """How often a fix is trained and taken to the gate before it fails."""
