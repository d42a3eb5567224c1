import csv
import json

import openpyxl
import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

from common.errors import PaspError
from common.store import tables
from pasp.cli import app


def pasp(*arguments):
    return (
        CliRunner().invoke(app, ["agreement", *map(str, arguments)], catch_exceptions=False).stdout
    )


@pytest.fixture
def judged(deployment, configured):
    """A first rewrite is rejected, and a second accepted."""
    deployment.add_usual_rows()
    deployment.execute(sa.delete(tables.examples).where(tables.examples.c.role == "test"))
    deployment.add("fraud>benign!>benign", "test", 12, context="=1+1")
    deployment.begin_play()


def test_a_workbook_is_blind_and_even_and_its_answers_are_scored(judged, tmp_path):
    pasp("sample", "-o", file := tmp_path / "sample.xlsx", "--size", 20)
    book = openpyxl.load_workbook(file)
    _, *rows = book.active.iter_rows()
    assert {row[1].data_type for row in rows} == {"s"} and not any(row[4].value for row in rows)
    sides = [row[3].value.endswith("#2") for row in rows]
    assert sum(sides) == 10 and sides not in (sorted(sides), sorted(sides, reverse=True))
    answers = {True: ["是"] * 7 + [True, 0, None], False: ["Yes ", 1] + ["no"] * 7 + [None]}
    for row, accepted in zip(rows, sides, strict=True):
        row[4].value = answers[accepted].pop()
    book.save(file)
    scored = json.loads(pasp("score", file, "--json"))
    assert (scored["accepted"]["confirmed"], scored["rejected"]["confirmed"]) == (8 / 9, 2 / 9)
    assert (scored["blank"], scored["kappa"]) == (2, pytest.approx(2 / 3))
    with pytest.raises(PaspError, match="exists"):
        pasp("sample", "-o", file)


def test_a_csv_is_read_as_excel_saves_it_and_its_faults_are_named(judged, tmp_path):
    file = tmp_path / "sample.csv"
    assert "24 rewrites" in pasp("sample", "-o", file)
    with file.open(encoding="utf-8-sig", newline="") as stream:
        header, *rows = csv.reader(stream)
    assert rows[0][1] == "'=1+1"

    def score(rows):
        with file.open("w", encoding="gb18030", newline="") as stream:
            csv.writer(stream).writerows([header, *rows])
        return pasp("score", file)

    agreeing = [[*row[:4], "是" if row[3].endswith("#2") else "否"] for row in rows]
    assert "kappa: 1.00" in score(agreeing)
    for faulty, message in (
        (rows, "No row has an answer"),
        ([[*rows[0][:4], "maybe"]], "line 2: 'maybe' is not yes or no"),
        (agreeing[:1] * 2, "there twice"),
        ([["r0", *agreeing[0][1:]]], "lacks 1 of the ids"),
    ):
        with pytest.raises(PaspError, match=message):
            score(faulty)


def test_there_is_no_sample_without_both_kinds(configured, tmp_path):
    with pytest.raises(PaspError, match="needs both kinds"):
        pasp("sample", "-o", tmp_path / "sample.csv")
    assert not list(tmp_path.iterdir())
