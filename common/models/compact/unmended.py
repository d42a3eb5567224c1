"""The network of a lineage without a speller. Its stored thresholds depend on every figure here."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from common.models.compact.positions import (
    FORM_SCALE,
    GRAM_SCALE,
    Batch,
    Judged,
    PositionScorer,
    first_highest,
    running_sums,
    shape_of,
    sums_between,
    trusted,
    weighed,
)
from common.models.compact.readings import Way
from common.models.compact.stretches import Gap
from common.models.protocols import Lengths

UNMENDED_LENGTHS = Lengths(window=160, short=128)
HEED_SCALE = 100.0
FORM_CUES = 5
AS_WRITTEN_ODDS, STRANGE_ODDS = 1.3, -2.0


class UnmendedNetwork(PositionScorer):
    """It judges a text by its one riskiest stretch."""

    def __init__(self, looks: Tensor, gram_rows: int, violations: int) -> None:
        # A last column says how far to heed the position at all.
        super().__init__(looks, gram_rows, violations + 1, violations)
        self.by_gap = nn.Parameter(torch.zeros(2, len(Gap)))
        self.by_form = nn.Parameter(torch.zeros(FORM_CUES))

    def forward(self, batch: Batch, *, sft: bool = False, served: bool = False) -> Judged:
        sums, by_look = self._sums(batch, dropout=sft)
        heed = (HEED_SCALE * sums[:, -1] + 1).sigmoid() / 0.73
        margins = (GRAM_SCALE * sums[:, :-1] + by_look) * heed[:, None]
        running = running_sums(margins, batch.energy * heed.square(), batch.familiar)
        stretches = torch.from_numpy(batch.encoded.stretches)
        owners = torch.from_numpy(batch.encoded.owners)[stretches[0]]
        with torch.no_grad():
            risks = self._scores(running, stretches, batch.written, served).logsumexp(dim=1)
        chosen = first_highest(risks, owners, batch.encoded.count)
        written = None if batch.written is None else batch.written[chosen]
        logits = self._scores(running, stretches[:, chosen], written, served)
        return Judged(functional.pad(logits, (1, 0)), margins.detach(), stretches[:, chosen])

    def _scores(
        self, running: Tensor, stretches: Tensor, written: Tensor | None, served: bool
    ) -> Tensor:
        firsts, lasts, opening, closing, way = stretches
        sums, picked = sums_between(running, firsts, lasts), way == Way.PICKED
        length, strange, partial = shape_of(stretches, sums[:, -1])
        form = weighed(self.by_form, length, length * partial, strange, picked, strange * picked)
        form = form + self.by_gap[0, opening] + self.by_gap[1, closing]
        scores = sums[:, :-2] / (sums[:, -2:-1] + 1).sqrt() + self._offsets(FORM_SCALE * form)
        if written is None:
            return scores
        whole = partial == 0
        odds = served * whole * (AS_WRITTEN_ODDS + STRANGE_ODDS * strange)
        return scores + (trusted(written, whole) + odds[:, None]) * ~picked[:, None]
