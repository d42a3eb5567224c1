import csv
import json

import openpyxl
import pytest

from common.domain.verdict import Evidence, Verdict
from common.errors import PaspError
from pasp.files import moderating, writers
from pasp.files.moderating import moderate_file


def echo(items):
    """Flags every text that is not blank, and quotes it back."""
    return [
        Verdict(
            label="spam" if item.text else "benign",
            label_name="垃圾",
            flagged=bool(item.text),
            action="block" if item.text else "pass",
            scores={"spam": 0.5},
            intent=item.context + item.text[:50],
            evidence=(Evidence(0, 1, item.text[:1], "读"),),
            context_evidence=(),
            model="m",
            policy="p",
        )
        for item in items
    ]


def source(folder, *rows):
    path = folder / "in.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def moderated(path, name):
    output = path.with_name(name)
    moderate_file(path, output, echo)
    if output.suffix == ".jsonl":
        return [json.loads(line) for line in output.read_bytes().splitlines()]
    if output.suffix == ".csv":
        assert output.read_bytes().startswith(b"\xef\xbb\xbf")
        with output.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file))
    rows = [row for sheet in openpyxl.load_workbook(output) for row in sheet.iter_rows()]
    assert all(cell.data_type != "f" for row in rows for cell in row)
    return [[cell.value for cell in row] for row in rows]


def test_every_row_gets_its_verdict_in_order(tmp_path, capsysbinary):
    path = source(tmp_path, {"text": "一", "context": "上"}, {"text": None}, {"text": "\ud800\0"})
    assert moderate_file(path, None, echo) == {"block": 2, "pass": 1}
    lines = capsysbinary.readouterr().out.splitlines()
    assert [json.loads(line)["intent"] for line in lines] == ["上一", "", "\ufffd\0"]


def test_chunks_are_bounded_in_rows_and_in_characters(tmp_path):
    sizes = []
    path = source(tmp_path, *["短"] * moderating.CHUNK_ROWS, *["长" * 50_000] * 5)
    moderate_file(path, tmp_path / "o.jsonl", lambda items: sizes.append(len(items)) or echo(items))
    assert sizes == [moderating.CHUNK_ROWS, 4, 1]


def test_json_columns_survive_two_passes(tmp_path):
    path = source(tmp_path, {"text": "一", "label": "mine", "id": 2**70, "tags": {"a": [1]}})
    (once,) = moderated(path, "once.jsonl")
    assert (once["label"], once["input_label"], once["id"]) == ("spam", "mine", 2**70)
    (twice,) = moderated(tmp_path / "once.jsonl", "twice.jsonl")
    assert len(twice) == len(once) + len(Verdict.__slots__)
    assert (twice["input_label"], twice["tags"]) == ("mine", {"a": [1]})


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_table_columns_survive_two_passes(tmp_path, suffix):
    path = tmp_path / "in.csv"
    path.write_text("x,x,内容,label\n007,b,一,mine\n", "utf-8")
    header, row = moderated(path, f"once.{suffix}")
    assert header[:5] == ["x", "x", "内容", "label", "pasp_label"]
    assert row[:5] == ["007", "b", "一", "mine", "spam"]
    assert row[header.index("pasp_evidence")] == "一 → 读"
    again, _ = moderated(tmp_path / f"once.{suffix}", f"twice.{suffix}")
    assert again == header + [name.replace("pasp_", "pasp2_") for name in header[4:]]


def test_a_key_that_only_a_later_row_has_gets_a_column(tmp_path):
    path = source(tmp_path, {"text": "一"}, {"late": [1], "text": "\ud800"})
    assert [row[:2] for row in moderated(path, "o.csv")] == [
        ["text", "late"],
        ["一", ""],
        ["\ufffd", "[1]"],
    ]


FORMULAS = ["=1+1", "+1+1", "-1+1", "@A1", "\t=1", " =1", "＝1", "{=1}", "<r><t>a</t></r>"]


def test_no_csv_cell_starts_a_formula(tmp_path):
    path = source(tmp_path, *({"text": text, "=heading": "-5"} for text in FORMULAS))
    header, *rows = moderated(path, "o.csv")
    assert header[1] == "'=heading"
    assert [row[0] for row in rows] == [f"'{text}" for text in FORMULAS[:7]] + FORMULAS[7:]
    assert rows[0][1] == "-5" and rows[0][header.index("pasp_intent")] == "'=1+1"


def test_xlsx_keeps_formulas_and_long_numbers_as_text(tmp_path):
    path = source(tmp_path, *({"text": text, "=id": 10**17 + 1, "n": 3} for text in FORMULAS))
    header, *rows = moderated(path, "o.xlsx")
    assert header[1] == "=id"
    assert [row[:3] for row in rows] == [[text, str(10**17 + 1), 3] for text in FORMULAS]


def test_rows_past_excels_last_continue_on_another_sheet(tmp_path, monkeypatch):
    monkeypatch.setattr(writers, "EXCEL_ROWS", 3)
    rows = moderated(source(tmp_path, *"一二三"), "o.xlsx")
    assert [row[0] for row in rows] == ["text", "一", "二", "text", "三"]


def test_a_cell_too_long_for_excel_is_an_error(tmp_path):
    with pytest.raises(PaspError, match="line 2: a cell is longer"):
        moderated(source(tmp_path, "一", "😀" * 20_000), "o.xlsx")


@pytest.mark.parametrize("name", ["o.jsonl", "o.csv", "o.xlsx"])
def test_a_failure_leaves_an_earlier_output_as_it_was(tmp_path, name):
    path = source(tmp_path, *["一"] * (moderating.CHUNK_ROWS + 1), {"other": 1})
    (tmp_path / name).write_text("earlier")
    with pytest.raises(PaspError):
        moderate_file(path, tmp_path / name, echo)
    assert (tmp_path / name).read_text() == "earlier"
    assert {file.name for file in tmp_path.iterdir()} == {"in.jsonl", name}


@pytest.mark.parametrize(
    ("name", "message"),
    [("link.jsonl", "is the input"), ("o.pdf", "End it in"), ("no/o.csv", "folder that exists")],
)
def test_an_unfit_output_is_refused(tmp_path, name, message):
    path = source(tmp_path, "一")
    (tmp_path / "link.jsonl").symlink_to(path)
    with pytest.raises(PaspError, match=message):
        moderate_file(path, tmp_path / name, echo)
