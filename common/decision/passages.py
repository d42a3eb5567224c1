"""Has a defender read every window of some texts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from common.decision.calibration import Floats, log_odds
from common.decision.windows import Bounds, windows
from common.errors import ModelFailure
from common.models.protocols import Defender, Readings
from common.views.pinyin import has_content

# The risk of a text with nothing to read.
NO_RISK = -30.0


@dataclass(frozen=True, slots=True)
class Passages:
    """One entry a window, in order. `owners` gives its text, and `firsts` each text's first."""

    bounds: list[Bounds]
    logits: Floats
    intents: list[str]
    odds: Floats
    text_chars: list[int]
    owners: NDArray[np.intp]
    firsts: list[int]

    def riskiest(self) -> NDArray[np.intp]:
        """Each text's window with the highest odds."""
        return self.highest(self.odds)

    def highest(self, values: Floats) -> NDArray[np.intp]:
        return np.lexsort((-values, self.owners))[self.firsts]


def read_passages(defender: Defender, texts: Sequence[str]) -> Passages:
    bounds: list[Bounds] = []
    pieces: list[str] = []
    text_chars: list[int] = []
    owners: list[int] = []
    firsts: list[int] = []
    size = defender.lengths.window
    for owner, text in enumerate(texts):
        found, chars = windows(text, size)
        firsts.append(len(bounds))
        bounds += found
        pieces += [text[start:end] for start, end in found]
        text_chars += [chars] * len(found)
        owners += [owner] * len(found)
    readings = checked_read(defender, pieces)
    logits = readings.logits.astype(np.float64)
    logits[[not has_content(piece) for piece in pieces], 1:] = NO_RISK
    odds = log_odds(logits, np.arange(logits.shape[1]) > 0)
    return Passages(bounds, logits, readings.intents, odds, text_chars, np.array(owners), firsts)


def checked_read(defender: Defender, texts: Sequence[str]) -> Readings:
    readings = defender.read(texts)
    # A NaN is below every threshold, so it would pass.
    if not np.isfinite(readings.logits).all():
        raise ModelFailure("The model gave scores that are not numbers. Serve another version.")
    return readings
