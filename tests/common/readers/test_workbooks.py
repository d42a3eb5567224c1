import datetime
import zipfile

import openpyxl
import pytest

from common.errors import PaspError
from common.readers import workbook_limits
from common.readers.options import ReadOptions
from common.readers.records import MAX_COLUMNS
from common.readers.table import open_table


def save(path, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def with_rows(path, xml):
    """A workbook as another program would write it, with `xml` below the header."""
    with zipfile.ZipFile(save(path, data=[["text"]])) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content.replace(b"</sheetData>", f"{xml}</sheetData>".encode()))
    return path


def read(path, **options):
    with open_table(path, ReadOptions(**options)) as table:
        return list(table.rows())


def test_the_sheet_with_a_header_is_read_below_its_title(tmp_path):
    day = datetime.datetime(2026, 1, 2)
    rows = [["一月"], [], ["文本", "标签", "时间"], ["你好", 0, day], [], [13800000000, 1]]
    found = read(save(tmp_path / "a.xlsx", notes=[["说明"]], data=rows))
    assert [(row.line, *row.fields.values()) for row in found] == [
        (4, "你好", 0, "2026-01-02 00:00:00"),
        (6, 13800000000, 1, ""),
    ]
    assert found[1].text == "13800000000"


def test_other_sheets_with_data_are_announced_and_can_be_chosen(tmp_path, caplog):
    path = save(tmp_path / "a.xlsx", one=[["text"], ["一"]], two=[["text"], ["二"]])
    assert read(path)[0].text == "一"
    assert "'two'" in caplog.text
    assert read(path, sheet="two")[0].text == "二"
    with pytest.raises(PaspError, match="'one', 'two'"):
        read(path, sheet="three")


def test_a_post_that_was_taken_for_a_formula_is_still_read(tmp_path):
    path = save(tmp_path / "a.xlsx", data=[["text"], ["=加微信"], [], ["好"], ["=再加"]])
    assert [row.text for row in read(path)] == ["=加微信", "", "好", "=再加"]


def test_a_workbook_that_unpacks_too_far_is_refused(tmp_path):
    path = save(tmp_path / "a.xlsx", data=[["text"]])
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", b" " * 2**25)
    with pytest.raises(PaspError, match="unpacks to 32 MiB"):
        read(path)


def test_a_truncated_workbook_is_a_clear_error(tmp_path):
    path = save(tmp_path / "a.xlsx", data=[["text"]])
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(PaspError, match="damaged"):
        read(path)


def test_a_whole_number_stored_as_a_fraction_reads_as_excel_shows_it(tmp_path):
    rows = "".join(f"<row><c><v>{number}</v></c></row>" for number in ("888.0", "1.38E10", "0.5"))
    found = read(with_rows(tmp_path / "a.xlsx", rows))
    assert [row.text for row in found] == ["888", "13800000000", "0.5"]


def test_a_far_cell_counts_as_a_column_only_if_it_is_filled(tmp_path):
    row = '<row r="2"><c r="A2"><v>1</v></c><c r="XFD2">{}</c></row>'
    assert read(with_rows(tmp_path / "a.xlsx", row.format("")))[0].fields == {"text": 1}
    with pytest.raises(PaspError, match=f"line 2: there are over {MAX_COLUMNS:,} columns"):
        read(with_rows(tmp_path / "a.xlsx", row.format("<v>2</v>")))


@pytest.mark.parametrize(("filler", "times"), [("<c/>", 2**18), (" ", 17 * 2**20)])
def test_a_huge_row_is_refused_before_it_is_parsed(tmp_path, filler, times):
    path = with_rows(tmp_path / "a.xlsx", f"<row>{filler * times}</row>")
    with pytest.raises(PaspError, match="has a row of over"):
        read(path)


def test_pictures_do_not_count_as_shared_text(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook_limits, "MAX_HELD_BYTES", 2**20)
    path = save(tmp_path / "a.xlsx", data=[["text"], ["好"]])
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("xl/media/image1.png", bytes(2**20))
    assert read(path)[0].text == "好"
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("xl/sharedStrings2.xml", bytes(2**20))
    with pytest.raises(PaspError, match="over 1 MiB of shared text"):
        read(path)


def test_too_many_styles_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook_limits, "MAX_PARSED_BYTES", 100)
    with pytest.raises(PaspError, match="of styles"):
        read(save(tmp_path / "a.xlsx", data=[["text"]]))
