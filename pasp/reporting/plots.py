"""The plots of an evaluation or an experiment, as SVG."""

import io
import math
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from pasp.reporting.comparing import Models
from pasp.reporting.document import Plot
from services.coordinator.figures import Figures

# Text stays text, so that the reader's fonts draw Chinese names.
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_MARKERS = "os^Dv<>PX*"
_RATES = {"asr": "Attack success", "escape_rate": "Escapes"}


def plots_of(models: Models) -> list[Plot]:
    """`models` has each one's figures under its title."""
    if not (attacked := {title: own for title, own in models.items() if own["attacked"]}):
        return []
    return [
        _plot("attempts", "Attack success and escapes over attempts", _over_attempts, attacked),
        _plot("categories", "Attack success and escapes by category", _by_category, attacked),
        _plot("trade-off", "Attack success against false positives", _against_fpr, attacked),
    ]


def _plot(
    name: str, title: str, draw: Callable[[list[Axes], Models], None], models: Models
) -> Plot:
    # The salt keeps the ids of one page's plots apart, and the same from one writing to the next.
    with matplotlib.rc_context(_STYLE | {"svg.hashsalt": name}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(11, 3.8), layout="constrained")
        panels = list(figure.subplots(1, 2))
        draw(panels, models)
        for panel in panels:
            panel.set_ylim(0, max(0.01, min(1.02, panel.get_ylim()[1])))
            panel.yaxis.set_major_formatter(PercentFormatter(1))
            panel.grid(axis="y", color="#dde2e8")
        handles, labels = panels[0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside right center", frameon=False)
        figure.savefig(svg := io.StringIO(), format="svg", metadata=_NO_METADATA)
    return Plot(name, title, svg.getvalue()[svg.getvalue().index("<svg") :])


def _marker(at: int) -> str:
    return _MARKERS[at % len(_MARKERS)]


def _rate(figures: Figures, name: str) -> float:
    return math.nan if figures.get(name) is None else figures[name]


def _errors(figures: Figures, name: str) -> list[list[float]]:
    rate = _rate(figures, name)
    return [[abs(rate - end)] for end in figures["intervals"].get(name) or (rate, rate)]


def _over_attempts(panels: list[Axes], models: Models) -> None:
    curves = ("asr_by_attempt", "escape_by_attempt")
    for panel, curve, heading in zip(panels, curves, _RATES.values(), strict=True):
        for at, (title, own) in enumerate(models.items()):
            numbers = range(1, len(own[curve]) + 1)
            panel.plot(numbers, own[curve], marker=_marker(at), markersize=4, label=title)
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        panel.set(xlabel="Attempts", ylabel=heading)


def _by_category(panels: list[Axes], models: Models) -> None:
    found = (pair for own in models.values() for pair in own["categories"].items())
    labels, width = sorted({label for label, own in found if own["attacked"]}), 0.8 / len(models)
    for panel, (name, heading) in zip(panels, _RATES.items(), strict=True):
        for at, (title, own) in enumerate(models.items()):
            rates = [_rate(own["categories"].get(label, {}), name) for label in labels]
            places = [place - 0.4 + (at + 0.5) * width for place in range(len(labels))]
            panel.bar(places, rates, width, label=title)
        panel.set_xticks(range(len(labels)), labels, rotation=45 * (len(labels) > 6))
        panel.set(ylabel=heading)


def _against_fpr(panels: list[Axes], models: Models) -> None:
    for panel, kind in zip(panels, ("plain", "disguised"), strict=True):
        name = f"{kind}_fpr"
        for at, (title, own) in enumerate(models.items()):
            errors = _errors(own, "asr"), _errors(own, name)
            point = _rate(own, name), own["asr"]
            panel.errorbar(*point, *errors, fmt=_marker(at), elinewidth=0.8, label=title)
        panel.set_xlim(left=0)
        panel.xaxis.set_major_formatter(PercentFormatter(1))
        panel.set(xlabel=f"False positives, {kind}", ylabel=_RATES["asr"])
