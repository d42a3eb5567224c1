"""A run's report as JSON, as a page and as a few lines for the terminal."""

import os
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection, Engine

from common.store.sources import IMPORTED
from common.store.tables import examples
from common.store.usage import of_run, usage_by_role
from common.strategy_library import STRATEGIES
from pasp.commands.synthesize import MODEL_WRITTEN
from pasp.reporting.document import as_json, shown, templates, write_whole
from pasp.reporting.usage import describe_usage
from services.attacker.rules import RuleRewriter
from services.coordinator.report import build_report

HEADLINES = {
    "macro_f1": "Macro-F1",
    "asr": "Attack success rate",
    "escape_rate": "Escape rate",
    "plain_fpr": "False positives, plain",
    "disguised_fpr": "False positives, disguised",
}
NOT_ATTACKED = (
    "There are no attack figures: the champion caught no held-out violation as written, "
    "or no attempt was answered."
)


def _language_models(db: Connection, report: dict[str, Any]) -> dict[str, Any]:
    beyond_rules = [name for name in STRATEGIES if name not in RuleRewriter.strategies]
    synthetic = sa.select(examples.c.dataset).where(
        IMPORTED, examples.c.dataset.contains(MODEL_WRITTEN)
    )
    return {
        "needs_language_model": [] if report["settings"]["attacker"]["endpoints"] else beyond_rules,
        "usage": usage_by_role(db, of_run(report["run"])),
        "model_written": sorted(db.scalars(synthetic.distinct())),
    }


def write_report(engine: Engine, run_id: int, folder: Path) -> dict[str, Any]:
    with engine.connect() as db:
        report = build_report(db, run_id)
        report |= _language_models(db, report)
    pages = templates()
    pages.filters["shown"] = shown
    pages.globals.update(headlines=HEADLINES, library=STRATEGIES, not_attacked=NOT_ATTACKED)
    page = pages.get_template("report.html").render(report)
    write_whole(folder / "report.json", as_json(report))
    write_whole(folder / "report.html", page)
    return report


def summary(report: dict[str, Any], folder: Path) -> str:
    before, after = report["before"], report["after"]
    lines = [f"{'':28}{'Before':>8}{'After':>8}"]
    lines += [
        f"{title:28}{shown(before[name], name):>8}{shown(after[name], name):>8}"
        for name, title in HEADLINES.items()
    ]
    lines.append(
        f"\nOn {after['rows']:,} held-out rows, {after['attacked']:,} of them attacked; "
        f"attacker: {report['attacker']}, judge: {report['judge']}."
    )
    if interval := after["intervals"]["escape_rate"]:
        lines.append(f"The escape rate's 95% interval is {' to '.join(map(shown, interval))}.")
    elif after["rows"]:
        lines.append(NOT_ATTACKED)
    lines += [f"  {describe_usage(role, usage)}" for role, usage in report["usage"].items()]
    if len(after["datasets"]) > 1:
        lines += [
            f"  {name}: macro-F1 {shown(own['macro_f1'], 'f1')}, false positives "
            f"{shown(own['plain_fpr'])} plain and {shown(own['disguised_fpr'])} disguised"
            for name, own in after["datasets"].items()
        ]
    if not (before["valid"] and after["valid"]):
        lines.append("The attack figures are invalid: too many attempts got no answer.")
    if report["gate"] and not report["gate"]["promoted"]:
        lines.append(f"The new version was not promoted: {'; '.join(report['gate']['reasons'])}")
    if small := report["too_small_to_measure"]:
        lines.append(f"Too few held-out rows to measure: {', '.join(small)}.")
    if files := report["model_written"]:
        lines.append(f"Model-written rows flatter these figures: {', '.join(files)}.")
    if report["demo"]:
        lines.append(
            "This model has seen only the starter corpus, whose benign rows are written to look "
            "guilty.\nThat keeps its threshold high, and most attacks still escape. "
            "Add your own posts with --data FILE."
        )
    command = os.environ.get("PASP_COMMAND", "pasp")
    lines.append(f"\nReport: {folder / 'report.html'}")
    lines.append(f'Moderate a text: {command} moderate "白家勒在线开户，加薇信领彩金"')
    return "\n".join(lines)
