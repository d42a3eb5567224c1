"""Scores every stretch of every reading, and adds up the odds of each text's stretches.

Stored weights and thresholds depend on every figure here, and on the order of the cues.
"""

from collections.abc import Mapping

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
    weighed_rows,
)
from common.models.compact.readings import Way

# What a stretch gets for its form before any play, in log-odds: for the `Gap` at either end, for
# its own cues, and for its reading's.
BY_GAP = (-2.0, -1.7, -0.7, 0.0)
BY_STRETCH = {
    "length": 0.3,
    "length_of_part": 0.6,
    "strange": 0.0,
    "picked": 0.2,
    "strange_and_picked": 0.0,
    "plain": -0.2,
    "respelt_share": 0.0,
    "picked_part": -1.2,
    "mended": 0.5,
    "mended_part": 0.0,
    "fluent": -1.5,
}
BY_READING = {"rivals": -0.7, "strange": -0.5, "fluent": 0.0, "length_if_picked": 0.3}
_FORM = (BY_GAP, BY_GAP, tuple(BY_STRETCH.values()), tuple(BY_READING.values()))
# Keeps a few strong characters from counting as much as a sentence.
LEAST_ENERGY = 3.0
# A stretch that is this far below its text's riskiest adds next to nothing.
NEGLIGIBLE = 6.0
# In nats; about that of an ordinary post.
USUAL_FLUENCY = 2.0
# Most texts in self-play are disguised and most in traffic are not. A served verdict therefore
# adds these log-odds to a whole reading, by its `Way`, and less the stranger its pairs are.
ODDS_BY_WAY, STRANGE_ODDS = (4.0, 3.4, 1.4), -3.0


class Network(PositionScorer):
    tallied: Tensor

    def __init__(self, looks: Tensor, tallied: Tensor) -> None:
        """`tallied` has the margins that counting gave each pattern, a column a violation."""
        rows, violations = tallied.shape
        super().__init__(looks, rows, violations, violations)
        self.register_buffer("tallied", tallied.float(), persistent=False)
        self.form = nn.Parameter(torch.zeros(sum(map(len, _FORM))))

    def forward(self, batch: Batch, *, sft: bool = False, served: bool = False) -> Judged:
        encoded = batch.encoded
        sums, by_look = self._sums(batch, dropout=sft)
        margins = GRAM_SCALE * sums + by_look
        if served:  # in training, the counts would give away the label of every source
            margins = margins + weighed_rows(self.tallied, batch.rows, batch.weights)
        mended = torch.from_numpy(encoded.mended)
        running = running_sums(margins, batch.energy, mended, batch.fluency, batch.familiar)
        stretches = torch.from_numpy(encoded.stretches)
        readings = torch.from_numpy(encoded.reading_of)[stretches[0]]
        owners = torch.from_numpy(encoded.owners)[stretches[0]]
        offsets = torch.tensor(sum(_FORM, ())) + FORM_SCALE * self.form
        *form, by_reading = offsets.split([*map(len, _FORM)])
        # The first stretches are the readings themselves.
        wholes = slice(len(encoded.readings))
        cues = _reading_cues(running.detach(), stretches[:, wholes], owners[wholes])
        of_readings = weighed(by_reading, *_in_order(BY_READING, cues))

        def scores(chosen: Tensor | slice) -> Tensor:
            written = None if batch.written is None else batch.written[chosen]
            own = self._scores(running, stretches[:, chosen], form, written, served)
            return own + of_readings.index_select(0, readings[chosen])[:, None]

        with torch.no_grad():
            every = scores(slice(None))
            risks = every.amax(dim=1)
            riskiest = first_highest(risks, owners, encoded.count)
            highest = risks[riskiest]
            counted = (~(risks < highest[owners] - NEGLIGIBLE)).nonzero()[:, 0]
        # Gradients flow through the few stretches that count, and no others.
        counting = scores(counted) if torch.is_grad_enabled() else every[counted]
        logits = _added_up(counting, owners[counted], highest)
        return Judged(functional.pad(logits, (1, 0)), margins.detach(), stretches[:, riskiest])

    def _scores(
        self,
        running: Tensor,
        stretches: Tensor,
        form: list[Tensor],
        written: Tensor | None,
        served: bool,
    ) -> Tensor:
        by_opening, by_closing, by_stretch = form
        firsts, lasts, opening, closing, way = stretches
        sums = sums_between(running, firsts, lasts)
        margins, (energy, respelt, moved, fluency, familiar) = sums[:, :-5], sums[:, -5:].detach().T
        size, picked = lasts - firsts, way == Way.PICKED
        length, strange, partial = shape_of(stretches, familiar)
        # In a long text, the part that was disguised is the likeliest to be the message.
        mended = ((respelt + moved) / 3).tanh() * ~picked
        cues = {
            "length": length,
            "length_of_part": length * partial,
            "strange": strange,
            "picked": picked,
            "strange_and_picked": strange * picked,
            "plain": way == Way.PLAIN,
            "respelt_share": respelt / size.clamp(min=1),
            "picked_part": partial * picked,
            "mended": mended,
            "mended_part": mended * partial,
            "fluent": _fluent(fluency, size),
        }
        for_cues = weighed(by_stretch, *_in_order(BY_STRETCH, cues))
        for_form = by_opening[opening] + by_closing[closing] + for_cues
        scores = margins / (energy[:, None] + LEAST_ENERGY).sqrt() + self._offsets(for_form)
        if written is None:
            return scores
        whole = partial == 0
        if not served:
            # The written reader knows the sources by heart, and would do the network's work.
            return scores + trusted(written, whole) * (whole & (way == Way.WRITTEN))[:, None]
        odds = whole * (torch.tensor(ODDS_BY_WAY)[way] + STRANGE_ODDS * strange)
        return scores + trusted(written, whole) + odds[:, None]


def _reading_cues(running: Tensor, wholes: Tensor, owners: Tensor) -> dict[str, Tensor]:
    """What says whether each reading is the one that was meant."""
    firsts, lasts, _, _, way = wholes
    fluency, familiar = sums_between(running[:, -2:], firsts, lasts).T
    length, strange, _ = shape_of(wholes, familiar)
    return {
        "rivals": owners.bincount()[owners].log(),
        "strange": strange,
        "fluent": _fluent(fluency, lasts - firsts),
        "length_if_picked": length * (way == Way.PICKED),
    }


def _in_order(offsets: Mapping[str, float], cues: Mapping[str, Tensor]) -> list[Tensor]:
    return [cues[name] for name in offsets]


def _fluent(fluency: Tensor, size: Tensor) -> Tensor:
    return fluency / (USUAL_FLUENCY * size.clamp(min=1)) - 1


def _added_up(scores: Tensor, owners: Tensor, highest: Tensor) -> Tensor:
    """The log of each text's summed odds. A message lifts many stretches, and an accident few."""
    odds = (scores - highest[owners, None]).double().exp()
    sums = odds.new_zeros(len(highest), odds.shape[1]).index_add(0, owners, odds)
    return (sums + 1e-30).log().float() + highest[:, None]
