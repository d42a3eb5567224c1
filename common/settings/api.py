"""The moderation API's limits."""

from pydantic import Field

from common.settings.section import Section


class ApiConfig(Section, frozen=True):
    max_body_bytes: int = Field(16 * 2**20, ge=1024)
    """A larger request gets 413."""
    max_queued_chars: int = Field(1_000_000, ge=1)
    """With this many characters waiting, a large request gets 429."""
    max_queued_requests: int = Field(512, ge=1)
    """With this many requests waiting, any other gets 429."""
    poll_seconds: float = Field(1, gt=0)
    """How often a replica looks for a new champion, policy, lists or shadow, and stores texts."""
    shadow_share: float = Field(0.1, gt=0, le=1)
    """The share of live texts that a candidate in shadow also judges, as far as load allows."""
