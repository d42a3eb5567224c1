import datetime
import zipfile

import openpyxl
import pytest

from common.errors import PaspError
from common.readers.options import ReadOptions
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
