"""Fits a version's calibration before it is published."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from common.decision.calibration import Calibration, fit, tail_scale
from common.decision.passages import read_passages
from common.domain.example import Source, in_context
from common.models.protocols import Defender


def calibrate(model: Defender, held_out: Sequence[Source], rows: Mapping[str, int]) -> Calibration:
    """`rows` counts each label in all the imported data, which gives the real prevalence."""
    blank = Calibration(short_chars=model.lengths.short)
    if not held_out:
        return blank
    passages = read_passages(model, [in_context(row.text, row.context) for row in held_out])
    riskiest = passages.riskiest()
    truth = np.array([model.labels.index(row.label) for row in held_out])
    blank = replace(blank, tail_scale=tail_scale(passages.odds[riskiest][truth == 0]))
    risks = passages.odds - blank.length_allowance(passages.text_chars)
    counts = {index: rows.get(label, 0) for index, label in enumerate(model.labels)}
    return fit(passages.logits[riskiest], risks[riskiest], truth, counts, blank)
