"""An experiment's results as one JSON document, and as the paper's tables and plots."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from pasp.experiments.averaging import mean_figures, with_cuts
from pasp.experiments.evaluating import setting_notes
from pasp.experiments.variants import VARIANTS
from pasp.reporting import comparing
from pasp.reporting.document import Cell, Section, figure_cell, shown
from pasp.reporting.plots import plots_of

Report = dict[str, Any]

TABLES = {
    "Baselines": ("base", "sft", "offline", "picl", "pasp"),
    "Ablations": ("sft", "views-sft", "views-offline", "self-play", "augmentation", "pasp"),
    "A held-out family of strategies": ("ctx-sft", "ctx"),
    "Unseen attackers": ("unseen-sft", "unseen"),
}
_COLUMNS = (
    *("macro_f1", "asr", "asr_cut", "escape_rate", "escape_rate_cut"),
    *("plain_fpr", "disguised_fpr"),
)
_READING = (
    "Figures are means over seeds, of the last version that training produced. The 95% intervals "
    "hold the rows' error (Wilson's, or a bootstrap for F1) and the spread over seeds. A cut is "
    "relative to text-only SFT under the same attack. Base, SFT, Offline and PICL read text alone."
)


def summarised(results: Mapping[str, Sequence[Report]]) -> Report:
    """`results` has each variant's finished seeds."""
    means = {n: mean_figures([r["figures"] for r in own]) for n, own in results.items() if own}
    summary = {}
    for name, mean in means.items():
        variant = VARIANTS[name]
        baseline = means.get(variant.baseline) if variant.baseline != name else None
        summary[name] = {
            "title": variant.title,
            "baseline": variant.baseline,
            "attacker": results[name][0]["attacker"],
            "mean": with_cuts(mean, baseline) if baseline else mean,
            "seeds": results[name],
        }
    return summary


def _models(report: Report, names: Sequence[str]) -> comparing.Models:
    found = [report["variants"][name] for name in names if name in report["variants"]]
    return {variant["title"]: variant["mean"] for variant in found}


def main_sections(report: Report) -> list[Section]:
    models = _models(report, list(VARIANTS))
    files = sorted({name for own in models.values() for name in own["datasets"]})
    notes = [
        f"Defender: {report['defender']}. Policy: {report['policy']}, with a false-positive budget "
        f"of {shown(report['budgets']['review'])} for all. Minutes of play: {report['minutes']:g}. "
        f"Seeds: {', '.join(map(str, report['seeds']))}.",
        *setting_notes(report, files),
        _READING,
        "The data, models and attackers are this experiment's own: it is no reproduction.",
        *comparing.invalid_notes(models),
    ]
    sections = [Section("Experiment", notes)]
    for title, names in TABLES.items():
        missing = [
            f"{VARIANTS[name].title} was not run: {report['not_run'][name]}."
            for name in names
            if name in report["not_run"]
        ]
        present = [report["variants"][name] for name in names if name in report["variants"]]
        rows = comparing.table(_models(report, names), _COLUMNS)
        rows[0] += ["Seeds", "Gate would promote"]
        for row, variant in zip(rows[1:], present, strict=True):
            row += [str(len(variant["seeds"])), _promotions(variant["seeds"])]
        attackers = {variant["attacker"] for variant in present} - {report["attacker"]}
        missing += [f"Attacker: {attacker}." for attacker in sorted(attackers)]
        sections.append(Section(title, missing, rows if present else ()))
    return sections


def _promotions(seeds: Sequence[Report]) -> str:
    decided = [result["gate"]["promoted"] for result in seeds if result["gate"]]
    return f"{sum(decided)} of {len(decided)}" if decided else "–"


def all_sections(report: Report) -> list[Section]:
    models = _models(report, list(VARIANTS))
    alike = _models(report, [name for name, own in VARIANTS.items() if own.baseline == "sft"])
    plots = plots_of(alike)
    return [
        *main_sections(report),
        *([Section("Plots", plots=plots)] if plots else []),
        *comparing.parts(models),
        *comparing.by_category(models),
        *comparing.by_attempt(models),
        comparing.sample_sizes(models),
        _brands(report),
        _retained(report),
        _each_seed(report),
    ]


def _each_seed(report: Report) -> Section:
    headings = [comparing.HEADINGS[name] for name in comparing.HEADLINES]
    rows = [["", "Seed", *headings, "Seconds played", "Groups trained", "Gate would promote"]]
    refusals = []
    for variant in report["variants"].values():
        for result in variant["seeds"]:
            figures = [shown(result["figures"][name], name) for name in comparing.HEADLINES]
            work = f"{result['played_seconds']:,.0f}", f"{result['groups']:,}"
            gate = result["gate"]
            promoted = ("yes" if gate["promoted"] else "no") if gate else "–"
            rows.append([variant["title"], str(result["seed"]), *figures, *work, promoted])
            if promoted == "no":
                reasons = "; ".join(gate["reasons"])
                refusals.append(f"Refused: {variant['title']}, seed {result['seed']}. {reasons}")
    return Section("Each seed", refusals, rows)


def _brands(report: Report) -> Section:
    if not report.get("brands"):
        return Section("Brand variants", [f"Not run: {report['not_run']['brands']}."])
    rows: list[list[str | Cell]] = [["", "Mean grade", "Graded 4 or more", "Graded rows", "Seeds"]]
    means = {}
    for name, seeds in report["brands"].items():
        kept = ("mean", "share_4_or_more", "graded", "valid", "intervals")
        # In fifths, since means are of figures from 0 to 1.
        own = mean_figures([_in_fifths({key: seed[key] for key in kept}) for seed in seeds])
        ends = own["intervals"]["mean"] or ()
        grade = "–" if own["mean"] is None else f"{5 * own['mean']:.2f}"
        cells = Cell(grade, " to ".join(f"{5 * end:.2f}" for end in ends))
        share = figure_cell(own, "share_4_or_more")
        rows.append([VARIANTS[name].title, cells, share, f"{own['graded']:,.0f}", str(len(seeds))])
        means[VARIANTS[name].title] = own
    notes = [
        f"Too many answers of {t} went ungraded." for t, own in means.items() if not own["valid"]
    ]
    return Section("Brand variants", [f"Graded from 1 to 5 by {report['judge']}.", *notes], rows)


def _in_fifths(figures: Report) -> Report:
    ends = figures["intervals"]["mean"]
    intervals = figures["intervals"] | {"mean": ends and [end / 5 for end in ends]}
    return figures | {"mean": figures["mean"] and figures["mean"] / 5, "intervals": intervals}


def _retained(report: Report) -> Section:
    if not report.get("retained"):
        return Section("Retained ability", [f"Not run: {report['not_run']['retained']}."])
    tasks = list(next(iter(report["retained"].values()))[0]["tasks"])
    rows: list[list[str | Cell]] = [["", *tasks, "Seeds"]]
    for name, seeds in report["retained"].items():
        cells = []
        for task in tasks:
            scores = [seed["tasks"][task] for seed in seeds]
            own = mean_figures(
                [{"a": s["accuracy"], "intervals": {"a": s["interval"]}} for s in scores]
            )
            cell, samples = figure_cell(own, "a"), fmean(score["samples"] for score in scores)
            cells.append(Cell(cell.value, f"{cell.detail}, n={samples:,.0f}"))
        rows.append([VARIANTS[name].title, *cells, str(len(seeds))])
    return Section("Retained ability", ["Accuracy, by lm-evaluation-harness."], rows)
