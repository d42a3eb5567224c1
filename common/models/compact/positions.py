"""What every compact network shares: a margin for each position, from its patterns and its look.

Stored weights and thresholds depend on every figure here but the dropouts.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from common.models.compact.encoding import Encoded
from common.models.compact.grams import KINDS, SHARED_ROWS
from common.models.compact.stretches import Gap

# The optimiser has one rate; these set how fast each part learns beside the others.
GRAM_SCALE, FORM_SCALE = 60.0, 10.0

# Before training, a text is benign.
START_BIAS = -3.0

# The weight of the written reader's margins for a whole reading, and for a part of one.
TRUST_IN_WHOLE, TRUST_IN_PART = 2.5, 1.5
# The share of an ordinary post's pairs that training has shown.
USUALLY_FAMILIAR = 0.7

UNIT_DROPOUT, CHARACTER_DROPOUT = 0.25, 0.2


@dataclass(frozen=True, slots=True)
class Batch:
    """An encoding with its patterns' rows and weights, each [positions, kinds].

    `fluency` says how much likelier than chance each unit is to come before the next. `written`
    is [stretches, violations], from the reader of the text as written. SFT goes without: that
    reader knows its rows by heart, and would leave little to learn.
    """

    encoded: Encoded
    rows: Tensor
    weights: Tensor
    fluency: Tensor
    written: Tensor | None

    @property
    def familiar(self) -> Tensor:
        """Whether training showed each position's pair of characters."""
        return self.rows[:, 1] > SHARED_ROWS

    @property
    def energy(self) -> Tensor:
        """How much each position dilutes the stretch around it."""
        return (self.weights.square() * (self.rows > SHARED_ROWS)).mean(dim=1)


@dataclass(frozen=True, slots=True)
class Judged:
    """`logits` is [texts, labels], and `margins` is [positions, violations].

    `riskiest` is a stretch for each text, with the rows of `find_stretches`.
    """

    logits: Tensor
    margins: Tensor
    riskiest: Tensor


class PositionScorer(nn.Module):
    looks: Tensor

    def __init__(self, looks: Tensor, gram_rows: int, columns: int, violations: int) -> None:
        """`looks` has each character's frozen embedding beside its rendered glyph."""
        super().__init__()
        self.register_buffer("looks", looks, persistent=False)
        self.grams = nn.Parameter(torch.zeros(gram_rows, columns))
        self.by_look = nn.Parameter(torch.zeros(looks.shape[1], violations))
        self.bias = nn.Parameter(torch.zeros(violations))

    def _sums(self, batch: Batch, dropout: bool) -> tuple[Tensor, Tensor]:
        """Each position's patterns, and its look: what it says even if training never showed it."""
        weights = batch.weights * _kept(len(batch.rows)) if dropout else batch.weights
        characters, places = torch.from_numpy(batch.encoded.characters).unique(return_inverse=True)
        by_character = (self.looks[characters].double() @ self.by_look.double()).float()
        by_look = by_character.index_select(0, places) * weights[:, :1]
        return weighed_rows(self.grams, batch.rows, weights), by_look

    def _offsets(self, form: Tensor) -> Tensor:
        return FORM_SCALE * self.bias + (form + START_BIAS)[:, None]


def weighed_rows(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    return functional.embedding_bag(rows, table, mode="sum", per_sample_weights=weights)


def weighed(weights: Tensor, *cues: Tensor) -> Tensor:
    return (torch.stack(cues, dim=1) * weights).sum(dim=1)


def running_sums(*columns: Tensor) -> Tensor:
    """In double precision, so that a text's place in the batch changes nothing."""
    return functional.pad(torch.column_stack(columns).double().cumsum(dim=0), (0, 0, 1, 0))


def sums_between(running: Tensor, firsts: Tensor, lasts: Tensor) -> Tensor:
    return (running.index_select(0, lasts) - running.index_select(0, firsts)).float()


def shape_of(stretches: Tensor, familiar: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Length and strangeness, both near 0 for an ordinary post, and how far it is a mere part."""
    firsts, lasts, opening, closing, _ = stretches
    size = (lasts - firsts).float()
    strange = USUALLY_FAMILIAR - familiar / size.clamp(min=1)
    return size.log1p() - 3, strange, (2 * Gap.EDGE - opening - closing) / 4


def trusted(written: Tensor, whole: Tensor) -> Tensor:
    return torch.where(whole, TRUST_IN_WHOLE, TRUST_IN_PART)[:, None] * written


def first_highest(values: Tensor, owners: Tensor, count: int) -> Tensor:
    highest = values.new_zeros(count).scatter_reduce(0, owners, values, "amax", include_self=False)
    # A NaN is its text's highest and equals nothing. It is chosen, to reach the caller's check.
    places = ((values == highest[owners]) | values.isnan()).nonzero()[:, 0]
    firsts = places.new_zeros(count)
    return firsts.scatter_reduce(0, owners[places], places, "amin", include_self=False)


def _kept(positions: int) -> Tensor:
    """Drops whole units, and of others only the character, so that sound must carry them."""
    heard = torch.rand(positions) > UNIT_DROPOUT
    seen = heard & (torch.rand(positions) > CHARACTER_DROPOUT)
    views = [(heard if kind.by_sound else seen, kind.reach) for kind in KINDS]
    return torch.stack([view & view.roll(-reach) for view, reach in views], 1) / (1 - UNIT_DROPOUT)
