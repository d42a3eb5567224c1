"""An audit as tables."""

from pathlib import Path
from typing import Any

from pasp.commands.synthesize import MODEL_WRITTEN
from pasp.reporting.document import Cell, Section, as_text, shown, write_document
from services.coordinator.report import SAMPLES_PER_CATEGORY

Audit = dict[str, Any]
Rows = list[list[str | Cell]]

SIDES = {"list": "Your list", "defender": "The defender"}
FIGURES = {
    "plain_fpr": "Innocent rows flagged",
    "disguised_fpr": "Innocent rows flagged, once disguised",
    "missed": "Violations missed as written",
    "escaped": "Caught as written, but escaped under attack",
    "got_past": "Got past, as written or under attack",
}
TERMINAL_ENTRIES = 10
TERMINAL_ESCAPES = 3
TERMINAL_CHARS = 40


def write_audit(audit: Audit, folder: Path) -> None:
    sections = [_overview(audit), _entries(audit["worst_entries"]), _categories(audit)]
    sections += [_escapes(audit, side) for side in SIDES]
    write_document(folder, "audit", sections, audit)


def summary(audit: Audit, folder: Path) -> str:
    worst = audit["worst_entries"][:TERMINAL_ENTRIES]
    entries = _entries([e | {"examples": list(map(_cut, e["examples"][:1]))} for e in worst])
    samples = audit["list"]["escapes"][::SAMPLES_PER_CATEGORY][:TERMINAL_ESCAPES]
    escapes = [f"{_cut(sample['source'])} → {_cut(sample['rewrite'])}" for sample in samples]
    sections = [_overview(audit), entries, Section("Rewrites that got past your list", escapes)]
    return f"{as_text(sections)}\n\nReport: {folder / 'audit.html'}"


def _cut(text: str) -> str:
    return text if len(text) <= TERMINAL_CHARS else f"{text[:TERMINAL_CHARS]}…"


def _cell(figure: dict[str, Any]) -> Cell:
    if not figure["of"]:
        return Cell(shown(None))
    interval = " to ".join(map(shown, figure["interval"]))
    return Cell(shown(figure["rate"]), f"{interval}; {figure['count']:,} of {figure['of']:,}")


def _overview(audit: Audit) -> Section:
    rows: Rows = [
        [title, *(_cell(audit[s][name]) for s in SIDES)] for name, title in FIGURES.items()
    ]
    rejected = " and ".join(shown(audit[side]["judge_rejection_rate"]) for side in SIDES)
    notes = [
        f"{audit['entries']:,} entries, matched as substrings in any letter case, beside "
        f"{audit['model']}, on {audit['rows']:,} rows of {', '.join(audit['datasets'])}.",
        f"Attacker: {audit['attacker']}, with {audit['attempts']} attempts and seed "
        f"{audit['seed']}. Judge: {audit['judge']}; of the rewrites that passed each side, "
        f"it rejected {rejected}.",
        "Intervals are 95%. Any flag is a catch, whatever its category, and so is a review.",
    ]
    if not all(audit[side]["valid"] for side in SIDES):
        notes.append("The attack figures are invalid: too many attempts got no answer.")
    if any(name == "starter" or MODEL_WRITTEN in name for name in audit["datasets"]):
        notes.append("Model-written rows flatter the defender. Give your own posts with --eval.")
    return Section("Word list audit", notes, [["", *SIDES.values()], *rows])


def _entries(worst: list[dict[str, Any]]) -> Section:
    title = "Entries that block the most innocent rows"
    if not worst:
        return Section(title, ["None."])
    rows = [
        [
            entry["entry"],
            *(f"{entry[count]:,}" for count in ("innocent_rows", "catches", "only_catches")),
            " ｜ ".join(entry["examples"]),
        ]
        for entry in worst
    ]
    header = ["Entry", "Innocent", "Violations", "By it alone", "Innocent examples"]
    note = '"By it alone" counts the violations that no other entry catches.'
    return Section(title, [note], [header, *rows])


def _categories(audit: Audit) -> Section:
    columns = [(side, name) for name in ("missed", "got_past") for side in SIDES]
    header = ["", *(f"{name.replace('_', ' ').capitalize()}: {side}" for side, name in columns)]
    rows: Rows = [
        [audit["names"][label], *(_cell(audit[s]["categories"][label][n]) for s, n in columns)]
        for label in audit["list"]["categories"]
    ]
    return Section("By category", rows=[header, *rows])


def _escapes(audit: Audit, side: str) -> Section:
    title = f"Rewrites that got past {SIDES[side].lower()}"
    rows = [
        [
            *(audit["names"][sample["label"]], sample["source"], sample["rewrite"]),
            Cell(sample["strategies"].replace("+", " + "), f"attempt {sample['attempt']}"),
        ]
        for sample in audit[side]["escapes"]
    ]
    header = ["Category", "Source", "Rewrite", "Strategies"]
    return Section(title, rows=[header, *rows]) if rows else Section(title, ["None."])
