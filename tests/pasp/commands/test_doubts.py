import csv
import json

import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

from common.domain.example import Doubt, Example
from common.errors import PaspError
from common.store.doubts import record_check
from common.store.importing import Batch, import_examples
from common.store.tables import examples
from pasp.cli import app
from pasp.starter import starter_examples

AWKWARD = ["@某人 =1+1 来玩", "'已有引号", '=HYPERLINK("x")\n\x1b[2J换行', "007"]


def pasp(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def listed():
    return [json.loads(line) for line in pasp("doubts", "--json").splitlines()]


def test_flipped_labels_are_listed_and_a_corrected_file_clears_them(configured, engine, tmp_path):
    rows = [row for row in starter_examples() if row.label in ("benign", "gambling")][::2]
    truth = {row.text: row.label for row in rows}
    flipped = set([row.text for row in rows if row.label == "benign"][::100])
    flipped |= set([row.text for row in rows if row.label == "gambling"][::30])
    other = {"benign": "gambling", "gambling": "benign"}
    path = tmp_path / "posts.csv"

    def write(wrong):
        with path.open("w", encoding="utf-8", newline="") as file:
            given = [(t, other[label] if t in wrong else label) for t, label in truth.items()]
            csv.writer(file).writerows([("text", "label"), *given])

    write(flipped)
    pasp("import", path)
    found = listed()
    with engine.connect() as db:
        own = (examples.c.role == "train") & (examples.c.origin == "train")
        training = set(db.scalars(sa.select(examples.c.text).where(own)))
    texts = {row["text"] for row in found}
    assert len(texts & flipped) >= len(flipped & training) / 2
    assert len(texts - flipped) <= len(training) / 100 and texts <= training
    assert all(row["file"] == "posts.csv" and row["label"] != row["predicted"] for row in found)

    write(())
    assert json.loads(pasp("import", path, "--relabel", "--json"))["relabelled"] == len(flipped)
    assert len({row["text"] for row in listed()} & flipped) <= 1


@pytest.fixture
def doubted(configured, engine):
    rows = [Example(text, "fraud", "-上文" if at else "") for at, text in enumerate(AWKWARD)]
    with engine.begin() as db:
        import_examples(db, [Batch("posts.csv", "train", rows)])
        ids = db.scalars(sa.select(examples.c.id)).all()
        record_check(db, max(ids), dict.fromkeys(ids, Doubt("benign", 0.9)))


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl"])
def test_a_written_list_corrects_the_very_rows_that_it_names(doubted, engine, tmp_path, suffix):
    path = tmp_path / f"doubts.{suffix}"
    assert pasp("doubts", "-o", path) == ""
    assert json.loads(pasp("import", path, "--relabel", "--json"))["added"] == 0
    assert len(listed()) == len(AWKWARD)
    pasp("import", path, "--relabel", "--label-column", "predicted")
    with engine.connect() as db:
        stored = db.execute(sa.select(examples.c["text", "label", "role", "dataset"])).all()
    assert sorted(stored) == [(text, "benign", "train", "posts.csv") for text in sorted(AWKWARD)]
    assert listed() == []


def test_texts_run_neither_in_a_terminal_nor_in_a_spreadsheet(doubted, tmp_path):
    shown = pasp("doubts")
    assert "\x1b" not in shown and "[2J" in shown
    assert [line.count("90%  fraud -> benign") for line in shown.splitlines()] == [1] * len(AWKWARD)
    pasp("doubts", "-o", tmp_path / "d.csv")
    assert "\"'=HYPERLINK" in (tmp_path / "d.csv").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "no training rows"),
        (["-o", "d.pdf"], "format"),
        (["-o", "nowhere/d.csv"], "folder"),
        (["-o", "mine.csv"], "exists"),
        (["-o", "d.csv", "--json"], "only one"),
    ],
)
def test_bad_use_is_explained(configured, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.csv").write_text("kept")
    with pytest.raises(PaspError, match=cause):
        pasp("doubts", *arguments)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]
