"""The moderation API's limits."""

from pydantic import Field

from common.settings.section import Section


class ApiConfig(Section, frozen=True):
    max_body_bytes: int = Field(16 * 2**20, ge=1024)
    max_queued_chars: int = Field(1_000_000, ge=1)
    max_queued_requests: int = Field(512, ge=1)
    poll_seconds: float = Field(1, gt=0)
