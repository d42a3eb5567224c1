"""`pasp moderate`, and the commands that change its verdicts: lists, policy and export."""

import csv
import json

import pytest
import sqlalchemy as sa
import yaml
from typer.testing import CliRunner

from common.domain.example import MAX_CONTEXT_CHARS, MAX_TEXT_CHARS
from common.errors import PaspError
from common.store.tables import examples
from pasp.cli import app
from pasp.starter import install_starter

HARMLESS = "今天天气不错，一起去公园散步吧"


def pasp(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def verdict(*arguments):
    return json.loads(pasp("moderate", "--json", *arguments))


def apply_policy(folder, change):
    document = yaml.safe_load(pasp("policy", "show"))
    change(
        {category["id"]: category for category in document["categories"]}, document["categories"]
    )
    (folder / "policy.yaml").write_text(yaml.safe_dump(document))
    pasp("policy", "apply", folder / "policy.yaml")


def test_a_text_gets_a_verdict_for_people_or_as_json(champion, insult):
    assert pasp("moderate", HARMLESS).startswith("pass: benign")
    assert "→" in pasp("moderate", insult)
    found = verdict("说得对", "--context", insult)
    assert (found["label"], found["model"]) == ("abuse", champion.name)
    assert found["context_evidence"]


def test_a_file_keeps_its_columns_and_gets_the_verdicts_of_its_texts(champion, insult, tmp_path):
    (tmp_path / "in.csv").write_text(f"编号,内容\n007,{HARMLESS}\n008,{insult}\n", "gb18030")
    pasp("moderate", "--file", tmp_path / "in.csv", "-o", tmp_path / "out.csv")
    rows = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert [(r["编号"], r["pasp_label"]) for r in rows] == [("007", "benign"), ("008", "abuse")]


def test_an_over_long_row_never_passes_and_the_others_are_judged(
    champion, insult, tmp_path, caplog
):
    rows = [
        {"text": " " * MAX_TEXT_CHARS + insult},
        {"text": HARMLESS, "context": " " * (MAX_CONTEXT_CHARS + 1)},
        {"text": insult + " " * MAX_TEXT_CHARS},
        {"text": HARMLESS},
    ]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    found = list(map(json.loads, pasp("moderate", "--file", tmp_path / "in.jsonl").splitlines()))
    assert [row["label"] for row in found] == ["too_long", "too_long", "abuse", "benign"]
    assert [row["action"] != "pass" for row in found] == [True, True, True, False]
    assert found[0]["text"] == rows[0]["text"] and "Line 2 is too long" in caplog.text


def test_the_cached_release_answers_while_postgres_is_away(champion, insult, engine, _servers):
    expected = verdict(insult)
    with _servers[1].connect() as db:
        db.execute(sa.text(f"ALTER DATABASE {engine.url.database} ALLOW_CONNECTIONS false"))
    assert verdict(insult) == expected


def test_lists_change_verdicts_at_once(champion, tmp_path):
    (tmp_path / "words.txt").write_text("公园\n！！！\n一个很长的测试词语\n", "gb18030")
    pasp("lists", "deny", "--category", "欺诈", "--file", tmp_path / "words.txt")
    assert verdict(HARMLESS)["label"] == "fraud"
    pasp("lists", "allow", "去公园")
    assert verdict(HARMLESS)["label"] == "benign"
    pasp("lists", "remove", "去公园", "一个很长的测试词语")
    assert json.loads(pasp("lists", "show")) == {"allow": [], "deny": {"公园": "fraud"}}


def test_a_category_is_renamed_disabled_and_added_under_the_same_model(
    champion, insult, engine, tmp_path
):
    with engine.begin() as db:
        rows = install_starter(db).added
    before = verdict(insult)
    apply_policy(tmp_path, lambda by_id, _: by_id["abuse"].update(name="不友善"))
    renamed = verdict(insult)
    assert renamed["label_name"] == "不友善" and renamed["policy"] != before["policy"]
    apply_policy(tmp_path, lambda _, listed: listed.append({"id": "spam"}))
    assert verdict(insult)["scores"] == before["scores"] | {"spam": 0}
    apply_policy(tmp_path, lambda by_id, _: by_id["abuse"].update(enabled=False))
    disabled = verdict(insult)
    assert (disabled["action"], disabled["model"]) == ("pass", champion.name)
    with engine.connect() as db:
        assert db.scalar(sa.select(sa.func.count()).select_from(examples)) == rows


def test_a_policy_that_drops_a_learnt_category_waits_for_a_new_model(
    champion, insult, tmp_path, caplog
):
    before = verdict(insult)
    apply_policy(tmp_path, lambda by_id, listed: listed.remove(by_id["abuse"]))
    assert "serves under its old policy" in caplog.text and verdict(insult) == before


def test_an_export_keeps_its_own_lists_until_it_is_exported_again(champion, tmp_path):
    pasp("export", tmp_path, "--version", "sft")
    pasp("lists", "deny", "--category", "abuse", "公园")
    assert verdict(HARMLESS, "--model", tmp_path)["action"] == "pass"
    pasp("export", tmp_path, "--version", champion.name)
    assert verdict(HARMLESS, "--model", tmp_path) == verdict(HARMLESS)


@pytest.mark.parametrize(
    ("damaged", "content", "message"),
    [
        ("release.json", "{", "is damaged"),
        ("release.json", '{"format": 99}', "newer pasp"),
        ("*/calibration.json", "{}", "checksum"),
    ],
)
def test_a_damaged_export_is_refused(champion, tmp_path, damaged, content, message):
    pasp("export", tmp_path)
    next(tmp_path.glob(damaged)).write_text(content)
    with pytest.raises(PaspError, match=message):
        verdict(HARMLESS, "--model", tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["moderate"], "either a text or --file"),
        (["moderate", "好"], "no trained model"),
        (["moderate", "好" * (MAX_TEXT_CHARS + 1)], "over the limit"),
        (["moderate", "\udcff"], "not UTF-8"),
        (["moderate", "好", "--model", "."], "pasp export"),
        (["export", "."], "holds other files"),
        (["export", "new"], "no trained model"),
        (["lists", "deny", "--category", "benign", "好"], "is no violation"),
        (["lists", "allow", "！"], "no phrase"),
        (["lists", "remove", "好"], "Neither list"),
    ],
)
def test_a_mistake_is_explained(configured, tmp_path, monkeypatch, arguments, message):
    (tmp_path / "notes.txt").touch()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(PaspError, match=message):
        pasp(*arguments)
