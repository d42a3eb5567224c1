import pytest

from common.domain.example import Example
from common.errors import PaspError
from common.readers.examples import read_examples
from common.readers.options import ReadOptions
from common.readers.policy_file import default_policy


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        (tmp_path / name).write_text(content, "utf-8")
        return read_examples(tmp_path / name, default_policy(), ReadOptions(**options))

    return read


def test_labels_resolve_by_name_and_alias_in_any_case(read):
    rows = read("a.json", '[{"文本": "一", "标签": "不违规"}, {"文本": "二", "标签": " SCAM "}]')
    assert rows == [Example("一", "benign"), Example("二", "fraud")]


def test_numeric_labels_need_a_map(read):
    content = "\ufeff,split,label,TEXT\n7,train,0,一\n8,train,1.0,二\n"
    with pytest.raises(PaspError, match=r"line 2: the label '0' .* nor is '1' \(line 3\)"):
        read("a.csv", content)
    rows = read("a.csv", content, label_map={"0": "正常", "1": "abuse"})
    assert rows == [Example("一", "benign"), Example("二", "abuse")]


def test_columns_can_be_named(read):
    content = '{"original_text": "一", "rewritten_text": "壹", "risk_category": "博彩", "t": "题"}'
    rows = read("a.jsonl", content, text_column="rewritten_text", context_column="t")
    assert rows == [Example("壹", "gambling", "题")]


@pytest.mark.parametrize("label", ['""', '" "', "null", "NaN", "false", "[]", '"maybe"'])
def test_a_blank_or_unknown_label_is_never_benign(read, label):
    with pytest.raises(PaspError, match="line 2: the label"):
        read("a.jsonl", f'{{"text": "一", "label": "benign"}}\n{{"text": "二", "label": {label}}}')


def test_one_label_can_be_given_only_to_a_file_without_labels(read):
    assert read("a.txt", "一,二\n", label="正常") == [Example("一,二", "benign")]
    with pytest.raises(PaspError, match="give it with --label"):
        read("a.txt", "一,二\n")
    with pytest.raises(PaspError, match="has its own labels"):
        read("a.csv", "text,label\n一,fraud\n", label="benign")
    with pytest.raises(PaspError, match="no category 'nice'"):
        read("a.txt", "一\n", label="nice")


def test_what_postgres_refuses_is_cleaned(read):
    content = r'{"text": "a\u0000b\ud800", "context": "\u0000c", "label": "benign"}'
    assert read("a.jsonl", content) == [Example("ab\ufffd", "benign", "c")]


def test_rows_without_text_are_reported_and_a_file_of_them_is_an_error(read, caplog):
    assert len(read("a.csv", "text,label\n一,benign\n ,fraud\n")) == 1
    assert "line 3" in caplog.text
    with pytest.raises(PaspError, match="holds no texts"):
        read("a.csv", "text,label\n")
