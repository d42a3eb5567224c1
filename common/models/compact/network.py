"""Gives every position a margin for each violation, and every text its riskiest stretch."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from common.models.compact.encoding import Encoded
from common.models.compact.grams import KINDS, SHARED_ROWS
from common.models.compact.readings import Way
from common.models.compact.stretches import Gap

# The optimiser has one rate; these set how fast each part learns beside the others.
GRAM_SCALE = 60.0
HEED_SCALE = 100.0
FORM_SCALE = 10.0

# Before training: a text is benign, and the more so a mere part or an unusual reading of it.
START_BIAS = -3.0
START_BY_GAP = (-0.45, -0.3, -0.15, 0.0)
START_BY_FORM = (0.0, 0.0, 0.0, -0.5, 0.0)
START_BY_MENDING = (-0.1, 0.0, -1.0, 0.0, 0.0, 0.0)

# The weight of the written reader's margins for a whole reading, and for a part of one.
TRUST_IN_WHOLE, TRUST_IN_PART = 2.5, 1.5
# Most texts in self-play are disguised and most in traffic are not. A served verdict therefore
# adds these log-odds to the whole text, and less the stranger its pairs of characters are.
IN_ORDER_ODDS, STRANGE_ODDS = 2.5, -3.0
# What a model without a speller was calibrated with.
UNMENDED_ODDS = (1.3, -2.0)
# The share of an ordinary post's pairs that training has shown.
USUALLY_FAMILIAR = 0.7

UNIT_DROPOUT = 0.1
CHARACTER_DROPOUT = 0.15


@dataclass(frozen=True, slots=True)
class Batch:
    """An encoding with its patterns' rows and weights, each [positions, kinds].

    `written` is [stretches, violations], from the reader of the text as written. SFT goes without:
    that reader knows its rows by heart, and would leave little to learn.
    """

    encoded: Encoded
    rows: Tensor
    weights: Tensor
    written: Tensor | None


@dataclass(frozen=True, slots=True)
class Judged:
    """`logits` is [texts, labels], from each text's `riskiest` stretch.

    `margins` is [positions, violations], and `riskiest` has the rows of `find_stretches`.
    """

    logits: Tensor
    margins: Tensor
    riskiest: Tensor


class Network(nn.Module):
    looks: Tensor

    def __init__(self, looks: Tensor, gram_rows: int, violations: int, mends: bool) -> None:
        """`looks` has each character's frozen embedding beside its rendered glyph."""
        super().__init__()
        self.register_buffer("looks", looks, persistent=False)
        # A column for each violation, and a last one for how far to heed the position at all.
        self.grams = nn.Parameter(torch.zeros(gram_rows, violations + 1))
        self.by_look = nn.Parameter(torch.zeros(looks.shape[1], violations))
        self.bias = nn.Parameter(torch.zeros(violations))
        self.by_gap = nn.Parameter(torch.tensor([START_BY_GAP] * 2) / FORM_SCALE)
        self.by_form = nn.Parameter(torch.tensor(START_BY_FORM) / FORM_SCALE)
        self.by_way = nn.Parameter(torch.tensor(START_BY_MENDING) / FORM_SCALE) if mends else None

    def forward(self, batch: Batch, *, sft: bool = False, served: bool = False) -> Judged:
        margins, energy = self._positions(batch, dropout=sft)
        familiar = batch.rows[:, 1] > SHARED_ROWS  # the pair of characters was seen in training
        mended = torch.from_numpy(batch.encoded.mended)
        # Running sums in double precision, so that a text's place in the batch changes nothing.
        running = torch.column_stack([margins, mended, energy, familiar]).double().cumsum(dim=0)
        running = functional.pad(running, (0, 0, 1, 0))
        stretches = torch.from_numpy(batch.encoded.stretches)
        second = self._second_opinion(batch, running.detach(), served)
        with torch.no_grad():
            risks = (self._stretch_margins(running, stretches) + second).logsumexp(dim=1)
            owners = torch.from_numpy(batch.encoded.owners)[stretches[0]]
            chosen = _first_highest(risks, owners, batch.encoded.count)
        riskiest = stretches[:, chosen]
        logits = functional.pad(self._stretch_margins(running, riskiest) + second[chosen], (1, 0))
        return Judged(logits, margins.detach(), riskiest)

    def _positions(self, batch: Batch, dropout: bool) -> tuple[Tensor, Tensor]:
        """Each position's margins, and its energy: how much it dilutes the stretch around it."""
        weights = batch.weights
        energy = (weights.square() * (batch.rows > SHARED_ROWS)).mean(dim=1)
        if dropout:
            weights = weights * _kept(len(weights))
        grams = self.grams.index_select(0, batch.rows.flatten()).view(*weights.shape, -1)
        sums = (grams * weights[..., None]).sum(dim=1)
        margins = GRAM_SCALE * sums[:, :-1] + self._by_look(batch) * weights[:, :1]
        # Self-play teaches this to shut out filler, which then neither counts nor dilutes.
        heed = (HEED_SCALE * sums[:, -1] + 1).sigmoid() / 0.73
        return margins * heed[:, None], energy * heed.square()

    def _by_look(self, batch: Batch) -> Tensor:
        """What a character's meaning and shape say, even if training never showed it."""
        characters, places = torch.from_numpy(batch.encoded.characters).unique(return_inverse=True)
        by_character = (self.looks[characters].double() @ self.by_look.double()).float()
        return by_character.index_select(0, places)

    def _stretch_margins(self, running: Tensor, stretches: Tensor) -> Tensor:
        firsts, lasts, opening, closing, way = stretches
        sums = (running.index_select(0, lasts) - running.index_select(0, firsts)).float()
        margins, (respelt, moved, energy, familiar) = sums[:, :-4], sums[:, -4:].T
        size, picked = (lasts - firsts).float(), way == Way.PICKED
        # Both are centred near an ordinary post's.
        length, strange = size.log1p() - 3, _strangeness(familiar, size)
        partial = (2 * Gap.EDGE - opening - closing) / 4
        form = _weighed(self.by_form, length, length * partial, strange, picked, strange * picked)
        form = form + self.by_gap[0, opening] + self.by_gap[1, closing]
        if self.by_way is not None:
            # In a long text, the part that was disguised is the likeliest to be the message.
            share, mended = respelt / size.clamp(min=1), ((respelt + moved) / 3).tanh() * ~picked
            cues = way == Way.PLAIN, share, share * picked, partial * picked, mended
            form = form + _weighed(self.by_way, *cues, mended * partial)
        offsets = FORM_SCALE * self.bias + (FORM_SCALE * form + START_BIAS)[:, None]
        return margins / (energy[:, None] + 1).sqrt() + offsets

    def _second_opinion(self, batch: Batch, running: Tensor, served: bool) -> Tensor:
        """What is added to each stretch's margins."""
        firsts, lasts, opening, closing, way = torch.from_numpy(batch.encoded.stretches)
        if batch.written is None:
            return torch.zeros(len(firsts), 1)
        whole, in_order = (opening == Gap.EDGE) & (closing == Gap.EDGE), way != Way.PICKED
        opinion = torch.where(whole, TRUST_IN_WHOLE, TRUST_IN_PART)[:, None] * batch.written
        if not served:
            # The written reader knows the sources by heart, and would do the network's work.
            return opinion * (whole & (way == Way.WRITTEN))[:, None]
        odds, if_strange = IN_ORDER_ODDS, STRANGE_ODDS
        if self.by_way is None:
            (odds, if_strange), opinion = UNMENDED_ODDS, opinion * in_order[:, None]
        strange = _strangeness((running[lasts, -1] - running[firsts, -1]).float(), lasts - firsts)
        return opinion + ((whole & in_order) * (odds + if_strange * strange))[:, None]


def _weighed(weights: Tensor, *cues: Tensor) -> Tensor:
    return (torch.stack(cues, dim=1) * weights).sum(dim=1)


def _strangeness(familiar: Tensor, size: Tensor) -> Tensor:
    return USUALLY_FAMILIAR - familiar / size.clamp(min=1)


def _kept(positions: int) -> Tensor:
    """Drops whole units, and of others only the character, so that sound must carry them."""
    heard = torch.rand(positions) > UNIT_DROPOUT
    seen = heard & (torch.rand(positions) > CHARACTER_DROPOUT)
    views = [(heard if kind.by_sound else seen, kind.reach) for kind in KINDS]
    return torch.stack([view & view.roll(-reach) for view, reach in views], 1) / (1 - UNIT_DROPOUT)


def _first_highest(values: Tensor, owners: Tensor, count: int) -> Tensor:
    highest = values.new_zeros(count).scatter_reduce(0, owners, values, "amax", include_self=False)
    # A NaN is its text's highest and equals nothing. It is chosen, to reach the caller's check.
    places = ((values == highest[owners]) | values.isnan()).nonzero()[:, 0]
    firsts = places.new_zeros(count)
    return firsts.scatter_reduce(0, owners[places], places, "amin", include_self=False)
