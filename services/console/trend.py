"""Is it improving? The answer that the gate's stored figures give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from common.domain.decision import Decision
from common.rates import wilson_interval

Figures = dict[str, Any]

# Each rate, with the figure that counts the rows behind it.
_RATES = {"escape_rate": "attacked", "plain_fpr": "benign_rows", "disguised_fpr": "disguised_rows"}


@dataclass(frozen=True, slots=True)
class Standing:
    """The champion and, if it is another version, the SFT version at one gate."""

    champion: Figures
    sft: Figures | None

    @property
    def answer(self) -> str:
        """A difference counts only if the two 95% intervals do not meet."""
        if self.sft is None:
            return "unknown"
        escapes, *false_positives = (self._direction(self.sft, rate) for rate in _RATES)
        if escapes < 0:
            return "mixed" if max(false_positives) > 0 else "better"
        return "worse" if max(escapes, *false_positives) > 0 else "level"

    def _direction(self, sft: Figures, rate: str) -> int:
        now, then = (wilson_interval(one[rate], one[_RATES[rate]]) for one in (self.champion, sft))
        return (now[0] > then[1]) - (now[1] < then[0]) if now and then else 0


def standing_of(champion_id: int, gates: Sequence[Decision]) -> Standing | None:
    """At the newest gate that attacked the champion, or else at the newest that measured it."""
    standings = []
    for gate in reversed(gates):
        own = next((f for f in gate.figures.values() if f["version"] == champion_id), None)
        if own:
            sft = gate.figures.get("sft")
            standings.append(Standing(own, sft if sft and sft["version"] != champion_id else None))
    attacked = (one for one in standings if one.champion["escape_rate"] is not None)
    return next(attacked, standings[0] if standings else None)


def measured_versions(gates: Sequence[Decision]) -> list[tuple[Figures, Figures | None]]:
    """Each gated version with the one that served after its gate; first, the one before them."""
    points: list[tuple[Figures, Figures | None]] = []
    for gate in gates:
        head, rival = gate.figures["head"], gate.figures.get("champion")
        if rival and not points:
            points.append((rival, rival))
        points.append((head, head if gate.promoted else rival))
    return points
