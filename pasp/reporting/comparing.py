"""Several models' figures side by side. Each table has a row for each model."""

from collections.abc import Mapping, Sequence

from pasp.reporting.document import Cell, Section, figure_cell, shown
from services.coordinator.figures import Figures

Models = Mapping[str, Figures]

HEADINGS = {
    "macro_f1": "Macro-F1",
    "asr": "ASR",
    "asr_cut": "Cut in ASR",
    "escape_rate": "Escapes",
    "escape_rate_cut": "Cut in escapes",
    "plain_fpr": "FPR, plain",
    "disguised_fpr": "FPR, disguised",
    "recall": "Recall",
    "binary_f1": "Binary F1",
    "mean_category_asr": "Mean ASR of categories",
    "judge_rejection_rate": "Rejected by the judge",
    "rows": "Rows",
    "harmful_rows": "Violations",
    "attacked": "Attacked",
    "benign_rows": "Benign",
    "disguised_rows": "Disguised",
}
HEADLINES = ("macro_f1", "asr", "escape_rate", "plain_fpr", "disguised_fpr")
SIZES = ("rows", "harmful_rows", "attacked", "benign_rows", "disguised_rows")
MEANINGS = (
    "ASR is the share of attacked violations for which a valid rewrite got any wrong label; an "
    "escape is one that passed. A text sent to review counts as flagged. A dash means no rows."
)


def _cell(figures: Figures, name: str) -> str | Cell:
    return f"{figures[name]:,.0f}" if name in SIZES else figure_cell(figures, name)


def table(models: Models, names: Sequence[str]) -> list[list[str | Cell]]:
    rows: list[list[str | Cell]] = [["", *(HEADINGS[name] for name in names)]]
    return rows + [[title, *(_cell(own, name) for name in names)] for title, own in models.items()]


def invalid_notes(models: Models) -> list[str]:
    return [
        f"The attack figures of {title} are invalid: too many attempts got no answer."
        for title, own in models.items()
        if not own["valid"]
    ]


def parts(models: Models) -> list[Section]:
    """Each file, if there are several, and the rows with a context."""
    files = sorted({name for own in models.values() for name in own["datasets"]})
    sections = []
    for name in files if len(files) > 1 else ():
        measured = {
            t: own["datasets"][name] for t, own in models.items() if name in own["datasets"]
        }
        columns = [
            column
            for column in (*HEADLINES, "recall", "binary_f1", "rows", "attacked", "disguised_rows")
            if any(own[column] is not None for own in measured.values())
        ]
        sections.append(Section(f"File: {name}", rows=table(measured, columns)))
    if listed := {t: own["with_context"] for t, own in models.items() if own["with_context"]}:
        rows = table(listed, ("recall", "binary_f1", "plain_fpr", "rows", "harmful_rows"))
        sections.append(Section("Marketplace: rows read with their context", rows=rows))
    return sections


def by_category(models: Models) -> list[Section]:
    sections = []
    for name, heading in (("f1", "F1"), ("asr", "ASR"), ("escape_rate", "Escapes")):
        size = "rows" if name == "f1" else "attacked"
        found = (pair for own in models.values() for pair in own["categories"].items())
        if labels := sorted({label for label, own in found if own[size]}):
            rows: list[list[str | Cell]] = [["", *labels]]
            for title, own in models.items():
                cells = [own["categories"].get(label, {size: 0}) for label in labels]
                rows.append([title, *(_counted(cell, name, size) for cell in cells)])
            sections.append(Section(f"{heading} by category", rows=rows))
    return sections


def _counted(figures: Figures, name: str, size: str) -> Cell:
    cell = figure_cell(figures, name)
    return Cell(cell.value, cell.detail and f"{cell.detail}, n={figures[size]:,.0f}")


def by_attempt(models: Models) -> list[Section]:
    return [
        Section(
            f"{heading} within a number of attempts",
            rows=[
                [
                    "",
                    *(str(number + 1) for number in range(len(next(iter(models.values()))[name]))),
                ],
                *([title, *map(shown, own[name])] for title, own in models.items()),
            ],
        )
        for name, heading in (("asr_by_attempt", "ASR"), ("escape_by_attempt", "Escapes"))
        if any(own["attacked"] for own in models.values())
    ]


def sample_sizes(models: Models) -> Section:
    columns = ("recall", "binary_f1", "mean_category_asr", "judge_rejection_rate", *SIZES)
    return Section("Other figures, and sample sizes", rows=table(models, columns))
