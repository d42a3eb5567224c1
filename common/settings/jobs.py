"""Leases and retries."""

from pydantic import Field

from common.settings.section import Section


class JobsConfig(Section, frozen=True):
    lease_seconds: float = Field(15, gt=0)
    """How long a dead or frozen process keeps its jobs, its locks and the learner's lead."""
    resend_seconds: float = Field(5, gt=0)
    """How long a job waits before its missing message is sent again."""
    max_claims: int = Field(5, ge=1)
    """The tries after which a job that fails, or kills its worker, is parked."""
    damage_seconds: float = Field(600, ge=0)
    """How long a job waits for a damaged version to be restored before that counts as failing."""
