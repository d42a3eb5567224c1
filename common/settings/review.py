"""Keeping live texts for people to review."""

from pydantic import Field

from common.settings.section import Section


class ReviewConfig(Section, frozen=True):
    keep_texts: bool = False
    """Whether the API stores the texts that it sends to review, for the console's Review page."""
    keep_days: float = Field(7, gt=0, le=3650)
    """How long after it was first stored a text is deleted, answered or not."""
    max_texts: int = Field(10_000, ge=1, le=100_000)
    """The most texts that wait, the least useful giving way; as many answered ones are kept."""
    claim_minutes: float = Field(10, gt=0, le=1440)
    """How long a text stays with the reviewer who was shown it."""
    max_open_fixes: int = Field(20, ge=0)
    """While this many answers' fixes are under way, further ones wait for approval."""
