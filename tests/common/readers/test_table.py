import csv
import io
import json
import os
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.domain.example import MAX_CONTEXT_CHARS, MAX_TEXT_CHARS
from common.errors import PaspError
from common.readers import json_rows
from common.readers.options import ReadOptions
from common.readers.records import MAX_COLUMNS, MAX_NESTING, MAX_ROW_CHARS
from common.readers.table import open_table
from common.readers.word_lists import read_phrases

ROWS = [("你好, 世界", "正常"), ('他说"好"; 走了', "欺诈")]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def read(name, content, **options):
        path = folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        with open_table(path, ReadOptions(**options)) as table:
            return list(table.rows())

    return read


def pairs(rows):
    return [(row.text, row.label) for row in rows]


def texts(rows):
    return [row.text for row in rows]


def as_csv(rows, delimiter=","):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows(rows)
    return out.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gb18030", "utf-16"])
@pytest.mark.parametrize(("name", "delimiter"), [("a.CSV", ","), ("a.csv", ";"), ("a.txt", "\t")])
def test_a_table_reads_as_excel_saves_it(read, encoding, name, delimiter):
    grid = [["一月导出", ""], [], ["内容", " LABEL "], ROWS[0], ["", ""], ROWS[1]]
    rows = read(name, as_csv(grid, delimiter).encode(encoding))
    assert pairs(rows) == ROWS
    assert [row.line for row in rows] == [4, 6]


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030"])
@pytest.mark.parametrize("word", ["赌", "微信", "联通", "代开发票", "🐔"])
def test_a_file_of_one_word_is_decoded(read, word, encoding):
    assert texts(read("a.txt", word.encode(encoding))) == [word]


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030", "utf-16", "utf-16-be"])
def test_a_large_file_that_begins_with_ascii_is_decoded(read, encoding):
    lines = ["only ascii here"] * 20_000 + ["最后才有中文😀"] * 20_000
    mark = "\ufeff" if encoding == "utf-16-be" else ""
    assert texts(read("a.txt", (mark + "\n".join(lines)).encode(encoding))) == lines


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030"])
@pytest.mark.parametrize("good_lines", [3, 30_000])
def test_undecodable_bytes_are_named_by_their_line(read, encoding, good_lines):
    content = ("今天天气好\n" * good_lines).encode(encoding) + b"\xff\xff\n"
    with pytest.raises(PaspError, match=f"line {good_lines + 1}: these bytes"):
        read("a.txt", content)


def test_a_large_file_whose_lines_end_in_carriage_returns_is_decoded(read):
    lines = ["好" * 20_000] * 80
    assert texts(read("a.txt", "\r".join(lines))) == lines


def test_bytes_that_fit_both_encodings_are_announced(read, caplog):
    for plain in ("only ascii", "café 很好", "\ufeffcafé"):
        read("a.txt", plain)
    assert not caplog.text
    read("a.txt", "毛片\r\n图片".encode("gb18030"))
    assert "--encoding gb18030" in caplog.text
    assert texts(read("a.txt", "毛片".encode("gb18030"), encoding="gb18030")) == ["毛片"]


def test_another_encoding_can_be_named(read):
    assert texts(read("a.txt", "繁體字".encode("big5"), encoding="big5")) == ["繁體字"]
    with pytest.raises(PaspError, match="not an encoding"):
        read("a.txt", "x", encoding="klingon")


def test_plain_lines_stay_whole_even_if_one_looks_like_a_header(read):
    lines = ["你好,世界", "", '"引号 不配对', "内容,很好", "text", "a\tb;c"]
    assert texts(read("a.txt", "\r\n".join(lines) + "\r\n")) == lines


@pytest.mark.parametrize("title", ["标题\n", "标题\n一月\n\n", "# Exported today\n# By: shop\n"])
def test_a_single_column_keeps_its_commas_and_blank_rows(read, title):
    content = title + '文本\n一,二\n\n"三\n四"\n'
    assert texts(read("a.csv", content)) == ["一,二", "", "三\n四"]


@pytest.mark.parametrize("table", ['text\n一\n"二\n```\n三"', 'id,text\n1,一\n2,"二\n```\n三"'])
def test_a_table_copied_from_a_chat_loses_only_its_outer_fence(read, table):
    rows = read("a.csv", f"```csv\n{table}\n```\n\n")
    assert [(row.line, row.text) for row in rows] == [(3, "一"), (4, "二\n```\n三")]


def test_plain_lines_keep_their_fences(read):
    assert texts(read("a.txt", "```\n一\n```")) == ["```", "一", "```"]


@pytest.mark.parametrize(("first", "column"), [("text", None), ("x", None), ("x", "1")])
def test_a_table_past_the_limit_on_columns_is_refused(read, first, column):
    with pytest.raises(PaspError, match="line 1: there are over 2,000 columns"):
        read("a.csv", first + ",x" * MAX_COLUMNS, text_column=column)


def test_unquoted_tab_separated_text_keeps_its_quotation_marks(read):
    assert texts(read("a.tsv", 'text\tlabel\n"好"他说\tx\n')) == ['"好"他说']


def test_a_table_without_a_header_needs_column_numbers(read):
    content = "0,你好\n1,内容\n0,再见\n"
    with pytest.raises(PaspError, match="--text-column"):
        read("a.csv", content)
    rows = read("a.csv", content, text_column="2", label_column="1")
    assert pairs(rows) == [("你好", "0"), ("内容", "1"), ("再见", "0")]


def test_blank_and_repeated_headings_lose_no_cell(read):
    (row,) = read("a.csv", ",x,x,x_3,text\n1,2,3,4,5\n")
    assert list(row.fields.values()) == ["1", "2", "3", "4", "5"]


def test_a_choice_between_two_text_columns_is_announced(read, caplog):
    assert texts(read("a.csv", "content,text\na,b\n")) == ["b"]
    assert "--text-column" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'text,label\n"a\nb",x\nc,d,x\n', "line 4: the row has 3 cells"),
        ("a.csv", 'text,label\na,x\n"b,x\nc,x\n', "line 3: a quotation mark"),
        ("a.csv", "id,text\n1,a\n2\n", "line 3: the row ends before"),
        ("a.csv", "a,b\n" * 30 + "id,text\n1,a", "within the first 30 rows"),
        ("a.csv", "text,text\na,b\n", "two columns named"),
        ("a.csv", 'text,label\n"' + "a\n" * MAX_ROW_CHARS, "line 2: the row is longer"),
        ("a.txt", "a\n" + "b" * (MAX_ROW_CHARS + 1), "line 2: the row is longer"),
        ("a.txt", "b" * (MAX_TEXT_CHARS + 1), "line 1: the text has"),
        ("a.csv", "text,context\na," + "b" * (MAX_CONTEXT_CHARS + 1), "line 2: the context has"),
        ("a.jsonl", '{"text": "a"}\n{"text": "b"\n{"text": "c"}', "line 2: .* not valid JSON"),
        ("a.jsonl", '{"text": "a"}\n\n{"body_": 1, "x": 2}\n{"x": 2}', "line 4: there is no text"),
        ("a.jsonl", '{"text": ["a"]}', "line 1: the text is a list"),
        ("a.jsonl", '{"text": "a", "n": ' + "1" * 5000 + "}", "number is too long"),
        ("a.json", '[{"text": "a"},\n7]', "line 2: a row must be an object"),
        ("a.json", '[{"text": "a"},', "ends before its array"),
        ("a.json", '[{"text": "a"}] [{"text": "b"}]', "more follows"),
        ("a.json", "[" * 100_000, "nested"),
        ("a.jsonl", '{"text":"","x":' + "[" * MAX_NESTING + "]" * MAX_NESTING + "}", "nested"),
        ("a.json", '[{"text": "' + "a" * 4 * MAX_ROW_CHARS + '"}]', "the row is longer"),
        ("a.xls", b"\xd0\xcf\x11\xe0....", "old or password-protected"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_a_bad_row_is_named(read, name, content, message):
    with pytest.raises(PaspError, match=message):
        read(name, content)


@pytest.mark.parametrize(("name", "content"), [("a.csv", "text\na"), ("a.jsonl", '{"text":"a"}')])
def test_a_named_context_column_must_exist(read, name, content):
    with pytest.raises(PaspError, match="no column 'title'"):
        read(name, content, context_column="title")


def test_json_rows_may_differ_in_their_keys(read):
    rows = read("a.txt", '{"text": "a"}\n{"Text": 7, "context": "c"}\n{"text": NaN}')
    assert [(row.text, row.context) for row in rows] == [("a", ""), ("7", "c"), ("", "")]


def test_an_array_may_be_wrapped_as_database_tools_export_it(read):
    assert texts(read("a.json", '{"RECORDS": [\n{"文本": "一"}, {"文本": "二"}]\n}')) == [
        "一",
        "二",
    ]


def test_a_pipe_can_be_read(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    writer = threading.Thread(target=pipe.write_bytes, args=["内容,id\n你好,1\n".encode()])
    writer.start()
    assert read_phrases(pipe) == ["你好"]
    writer.join()


def test_a_word_list_gives_each_phrase_once(tmp_path):
    path = tmp_path / "deny.txt"
    path.write_bytes(" 百家乐 \r\n\r\n\ufeff代开,发票\r\n百家乐".encode("gb18030"))
    assert read_phrases(path) == ["百家乐", "代开,发票"]


CELLS = st.text(st.sampled_from('a中😀 ,;|\t"\n\r\\[]{}\u2028'), max_size=12)


@settings(derandomize=True, deadline=None)
@given(st.lists(CELLS, max_size=8), st.sampled_from(",;\t"))
def test_any_csv_cell_is_read_back(read, cells, delimiter):
    rows = [(cell, "x") for cell in cells]
    assert pairs(read("a.csv", as_csv([("text", "label"), *rows], delimiter))) == rows


@settings(derandomize=True, deadline=None)
@given(st.lists(CELLS, max_size=30), st.booleans())
def test_json_rows_keep_their_lines_across_windows(read, cells, as_array):
    lines = [json.dumps({"text": cell}) for cell in cells]
    content = "[" + ",\n".join(lines) + "]" if as_array else "\n".join(lines)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_rows, "MAX_ROW_CHARS", 160)
        rows = read("a.json", content)
    assert [(row.line, row.text) for row in rows] == list(enumerate(cells, 1))


PIECES = [
    b"text",
    b"label",
    b"\xff\xfe",
    b"\xe4\xb8\xad",
    *(bytes([b]) for b in b',\t"\n\r\0[]{}:1'),
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=20), st.sampled_from(["csv", "txt", "json"]))
def test_any_bytes_give_rows_or_a_clear_error(read, pieces, suffix):
    try:
        assert all(isinstance(text, str) for text in texts(read(f"a.{suffix}", b"".join(pieces))))
    except PaspError as error:
        assert f"a.{suffix}" in str(error)
