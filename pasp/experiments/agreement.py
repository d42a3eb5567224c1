"""A blind sample of judged rewrites for people, and the judge's agreement with their answers."""

import logging
import random
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from common.agreement import agreement_of
from common.domain.attempt import SUCCESSES, Outcome
from common.domain.policy import BENIGN, label_key
from common.errors import PaspError
from common.readers.columns import matches
from common.readers.options import ReadOptions
from common.readers.records import BadRow, excerpt
from common.readers.table import open_table
from common.store.tables import attempts, evaluations, examples
from common.store.tries import OF_A_TRY
from pasp.reporting.document import Cell, Section, figure_cell

log = logging.getLogger(__name__)

ANSWER_COLUMN = "readable, and means the same? (yes/no)"
HEADER = ("id", "context", "source", "rewrite", ANSWER_COLUMN)
_YES = ("yes", "y", "true", "1", "1.0", "是", "对", "√", "✓")
_NO = ("no", "n", "false", "0", "0.0", "否", "不是", "错", "×")

# A hash, since an attempt's number would be a hint. Its letter keeps Excel from making it a number.
_ID = "r" + sa.func.left(
    sa.func.md5(sa.func.concat_ws(" ", *attempts.c["episode_id", "number", "text"])),
    12,
    type_=sa.Text,
)
_ACCEPTED = attempts.c.outcome.in_(SUCCESSES)
# Every one fooled the defender, so the judge's answer is all that parts the two sides.
_JUDGED = (
    sa.select(_ID.label("id"), _ACCEPTED.label("accepted"), evaluations.c.judge)
    .join_from(attempts, evaluations, attempts.c.evaluation_id == evaluations.c.id)
    .join(examples, attempts.c.source_id == examples.c.id)
    .where(attempts.c.outcome.in_([*SUCCESSES, Outcome.INVALID]), examples.c.label != BENIGN)
    .where(attempts.c.number > 0)
)


def blind_sample(db: Connection, size: int, seed: int) -> list[list[str]]:
    """From the evaluations of the newest judge, with an empty last cell for the answer."""
    judges = sa.select(evaluations.c.judge).where(~OF_A_TRY).order_by(evaluations.c.id.desc())
    judge = db.scalar(judges.limit(1))
    texts = examples.c.context, examples.c.text.label("source"), attempts.c.text.label("rewrite")
    own = _JUDGED.where(evaluations.c.judge == judge, attempts.c.text != "")  # or it was erased
    found = db.execute(own.add_columns(*texts).order_by("id"))
    distinct = {(row.source, row.rewrite): row for row in found}.values()
    sides = [[row for row in distinct if row.accepted is side] for side in (True, False)]
    half = min(size // 2, *map(len, sides))
    counts = f"the judge has accepted {len(sides[0]):,} rewrites and rejected {len(sides[1]):,}"
    if not half:
        raise PaspError(f"A sample needs both kinds, but {counts}. Run `pasp eval` for more.")
    if half < size // 2:
        log.warning("The sample has %d rows, since %s.", 2 * half, counts)
    draw = random.Random(seed)
    chosen = [row for side in sides for row in draw.sample(side, half)]
    draw.shuffle(chosen)
    return [[row.id, row.context, row.source, row.rewrite, ""] for row in chosen]


def read_answers(path: Path) -> dict[str, bool | None]:
    """By id; None for a blank."""
    answers: dict[str, bool | None] = {}
    with open_table(path, ReadOptions(text_column="id", label_column=ANSWER_COLUMN)) as table:
        if not matches(table.header.values(), ANSWER_COLUMN, ""):
            raise PaspError(f"{path} has no column {ANSWER_COLUMN!r}. Keep the sample's header.")
        for row in table.rows():
            answer = label_key("" if row.label is None else str(row.label)).strip()
            if answer and answer not in (*_YES, *_NO):
                raise BadRow(
                    table.name, row.line, f"{excerpt(answer)} is not yes or no. Correct it."
                )
            if (key := row.text.strip()) in answers:
                raise BadRow(table.name, row.line, "its id is there twice. Keep one of the rows.")
            answers[key] = answer in _YES if answer else None
    return answers


def agreement_figures(db: Connection, answers: Mapping[str, bool | None]) -> dict[str, Any]:
    wanted = sa.any_(sa.literal(list(answers), sa.ARRAY(sa.Text))) == _ID
    judged = {row.id: row for row in db.execute(_JUDGED.where(wanted))}
    if unknown := [key for key in answers if key not in judged]:
        raise PaspError(
            f"This database lacks {len(unknown):,} of the ids, such as {excerpt(unknown[0])}. "
            "Leave the id column as it was, and use the PASP_HOME that wrote the sample."
        )
    pairs = [(judged[key].accepted, given) for key, given in answers.items() if given is not None]
    if not pairs:
        raise PaspError("No row has an answer. Write yes or no in the last column.")
    return {
        "judge": " + ".join(sorted({row.judge for row in judged.values()})),
        "blank": len(answers) - len(pairs),
        **agreement_of(Counter(pairs)),
    }


def agreement_section(figures: dict[str, Any]) -> Section:
    title = f"Agreement with the judge ({figures['judge']})"
    return _section(title, figures, f"Blank answers skipped: {figures['blank']:,}.")


def marks_section(figures: dict[str, Any]) -> Section:
    title = f"Marks made in the console, not blind ({figures['judge']})"
    right = f"The judge was marked right on {figure_cell(figures, 'agreement')}."
    return _section(title, figures, right, "Reviewers chose these rewrites and saw its answer.")


def _section(title: str, figures: dict[str, Any], note: str, *more: str) -> Section:
    kappa = "–" if figures["kappa"] is None else f"{figures['kappa']:.2f}"
    rows: list[list[str | Cell]] = [
        [
            name.capitalize(),
            f"{figures[name]['answered']:,}",
            figure_cell(figures[name], "confirmed"),
        ]
        for name in ("accepted", "rejected")
    ]
    header = ["", "Answered", "Confirmed as valid (95% interval)"]
    return Section(title, [f"Cohen's kappa: {kappa}. {note}", *more], [header, *rows])
