"""How much of the loop's history is kept."""

from pydantic import Field

from common.settings.section import Section

_CENTURY_DAYS = 36_500


class RetentionConfig(Section, frozen=True):
    enabled: bool = True
    """Whether the coordinator deletes old rows and model files. Without it the disk fills."""
    sweep_seconds: float = Field(10, gt=0, le=86_400)
    """The pause between two sweeps."""
    episodes: int = Field(1_000_000, ge=1, lt=2**62)
    """Training attempts are kept for this many of the newest episodes."""
    evaluated_runs: int = Field(5, ge=1, lt=2**62)
    """Evaluations are kept for this many rounds of endless play, and as many `pasp run`s."""
    champions: int = Field(10, ge=2, lt=2**62)
    """The files of this many recent champions are kept, to roll back to."""
    runs: int = Field(1_000, ge=1, lt=2**62)
    """The newest runs whose rows are kept, beside those that a kept decision names."""
    versions: int = Field(10_000, ge=1, lt=2**62)
    """The newest versions whose rows outlive their files, beside those that a decision names."""
    history_days: float = Field(365, ge=2, le=_CENTURY_DAYS)
    """How long endpoints' usage is kept, and the decisions on versions that have no files."""
    measured_days: float = Field(30, ge=1, le=_CENTURY_DAYS)
    """How long `pasp eval`'s evaluations and its `--eval` rows are kept, to be used again."""
    parked_days: float = Field(7, gt=0, le=_CENTURY_DAYS)
    """How long a parked training job waits to be retried."""
    orphan_minutes: float = Field(360, gt=0, le=10**6)
    """How long a model folder may lack a version's row before it counts as abandoned."""
