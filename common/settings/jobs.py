"""Leases and retries."""

from pydantic import Field

from common.settings.section import Section


class JobsConfig(Section, frozen=True):
    lease_seconds: float = Field(15, gt=0)
    resend_seconds: float = Field(5, gt=0)
    max_claims: int = Field(5, ge=1)
