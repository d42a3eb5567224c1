import openpyxl
import pytest

from common.errors import PaspError
from common.readers.options import ReadOptions
from common.readers.word_lists import read_phrases

WORDS = ["百家乐", "评论", "代开发票", "VX"]


def read(tmp_path, content, name="list.txt", encoding="utf-8", **options):
    (tmp_path / name).write_bytes(content.encode(encoding))
    return read_phrases(tmp_path / name, ReadOptions(**options))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_any_usual_encoding_gives_the_same_words(tmp_path, encoding):
    assert read(tmp_path, "\r\n\r\n".join(WORDS), encoding=encoding) == WORDS


@pytest.mark.parametrize("name", ["list.txt", "list.csv"])
@pytest.mark.parametrize(
    "content",
    [
        "百家乐\n评论\n代开发票\nVX\n",
        "# 我们的词库\n敏感词\n百家乐\n评论\n代开发票\nVX",
        "百家乐,评论,代开发票,VX,",
        "百家乐，评论， 代开发票\nVX",
        "百家乐、评论\n代开发票、VX",
        "```csv\nsep=;\n百家乐;甲\n评论;甲\n代开发票;乙\nVX;乙\n```",
        "百家乐|评论|代开发票|VX",
        "百家乐,\n评论,\n代开发票,\nVX,",
        "百家乐,甲\n评论,甲\n代开发票,乙\nVX,乙",
        "1\t博彩\t百家乐\n2\t正常\t评论\n3\t黑产\t代开发票\n4\t诈骗\tVX",
        '词库导出\n\n序号,类别,关键词,内容\n1,甲,百家乐、评论,备注\n2,乙,"代开发票,VX",备注',
        '{"word": "百家乐"}\n{"word": ["评论", "代开发票"]}\n{"word": "VX"}',
    ],
)
def test_any_usual_layout_gives_the_same_words(tmp_path, name, content):
    assert read(tmp_path, content, name) == WORDS


@pytest.mark.parametrize("header", [[], [["分类", "屏蔽词"]]])
def test_a_workbook_gives_its_column_of_words(tmp_path, header):
    book = openpyxl.Workbook()
    for row in [*header, *(["广告", word] for word in [*WORDS, 888])]:
        book.active.append(row)
    book.save(tmp_path / "list.xlsx")
    assert read_phrases(tmp_path / "list.xlsx") == [*WORDS, "888"]


def test_unclear_columns_are_never_guessed(tmp_path):
    content = "百家乐,代开发票\n评论,VX"
    with pytest.raises(PaspError, match="--text-column all"):
        read(tmp_path, content)
    assert read(tmp_path, content, text_column="2") == ["代开发票", "VX"]
    assert sorted(read(tmp_path, content, text_column="all")) == sorted(WORDS)
    assert read(tmp_path, content, text_column="百家乐") == ["评论"]
    for missing in ("0", "3", "词"):
        with pytest.raises(PaspError, match="column"):
            read(tmp_path, content, text_column=missing)


@pytest.mark.parametrize("separator", ["\n", ",", "、"])
def test_a_hundred_thousand_entries_are_all_read(tmp_path, separator):
    words = [f"词{number}" for number in range(100_000)]
    assert read(tmp_path, separator.join(words)) == words


def test_a_paragraph_is_no_entry(tmp_path):
    with pytest.raises(PaspError, match="line 2"):
        read(tmp_path, "百家乐\n" + "长" * 201)


def test_json_rows_with_ever_new_keys_are_refused(tmp_path):
    content = "\n".join(f'{{"词{number}": 1}}' for number in range(3000))
    with pytest.raises(PaspError, match="line 2001: there are over 2,000 columns"):
        read(tmp_path, content, "list.jsonl")
