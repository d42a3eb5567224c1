"""What a head must show to become the champion."""

from typing import Literal

from pydantic import Field

from common.settings.section import Section


class Tolerances(Section, frozen=True):
    """The largest clear losses that a head with clearly fewer escapes may have."""

    wrong_labels: float = Field(0.05, ge=0, le=1)
    """The rise in the share of violations labelled wrongly."""
    plain_fpr: float = Field(0.015, ge=0, le=1)
    """The rise in the share of benign texts flagged."""
    disguised_fpr: float = Field(0.04, ge=0, le=1)
    """The rise in the share of disguised benign texts flagged."""
    escapes: float = Field(0.05, ge=0, le=1)
    """The rise in one category's escape rate."""
    macro_f1: float = Field(0.03, ge=0, le=1)
    """The fall in macro-F1."""
    f1: float = Field(0.08, ge=0, le=1)
    """The fall in one category's F1."""


class GateConfig(Section, frozen=True):
    promotion: Literal["automatic", "approval"] = "automatic"
    """With `approval`, a head that passes serves only after `pasp promote`."""
    significance: float = Field(0.02, gt=0, lt=0.5)
    """The level of each one-sided sign test; a category's is divided by their number."""
    tolerances: Tolerances = Tolerances()
    """What clearly fewer escapes may cost, against each rival."""
    unearned_share: float = Field(0.2, ge=0, le=1)
    """The share of each tolerance that a head has without clearly fewer escapes."""
    max_f1_fall: float = Field(0.05, ge=0, le=1)
    """A larger fall in macro-F1 refuses a head even when the rows are too few to be sure."""
    patience: int = Field(12, ge=0)
    """After this many gates without a clear gain, scoring no lower than the champion is enough."""
    restart_after: int = Field(5, ge=1)
    """Training restarts from the champion after this many refusals in a row."""
    benign_rows: int = Field(2_000, ge=1)
    """The most benign rows in one gate."""
    rows_per_category: int = Field(200, ge=1)
    """The most rows of each violation in one gate."""
    tries_per_day: int = Field(48, ge=1)
    """How many routine gates may use the same row in a day."""
