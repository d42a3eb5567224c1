import json

import pytest
from typer.testing import CliRunner

from benchmarks.local_endpoint import capable_model, serving
from common.errors import PaspError
from pasp.cli import app
from pasp.starter import install_starter, starter_examples
from tests.endpoints import always, error

POSTS = """文本,标签
百家乐在线开户首存就送彩金,博彩
今晚百家乐带你稳赢快来下注,博彩
百家乐超市的鸡蛋今天打折,正常
明早八点在东门集合去爬山,正常
"""


def pasp(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture
def words(tmp_path):
    (path := tmp_path / "words.txt").write_bytes("百家乐、发票、垃圾".encode("gb18030"))
    return path


@pytest.fixture
def posts(tmp_path):
    (path := tmp_path / "posts.csv").write_text(POSTS, "utf-8")
    return path


def test_an_export_is_audited_on_held_out_rows_and_a_seed_repeats_it(
    champion, engine, words, posts, tmp_path
):
    with pytest.raises(PaspError, match="--eval"):
        pasp("audit", words)
    pasp("export", tmp_path / "export")
    trained = max(starter_examples(), key=lambda row: len(row.text) * ('"' not in row.text))
    posts.write_text(f'{POSTS}"{trained.text}",{trained.label}\n', "utf-8")
    with engine.begin() as db:
        install_starter(db)
    command = ["audit", words, "--eval", posts, "--model", tmp_path / "export"]
    audit = json.loads(pasp(*command, "--json"))
    assert (audit["rows"], audit["entries"], audit["model"]) == (4, 3, champion.name)
    assert [audit["list"][name]["rate"] for name in ("plain_fpr", "missed", "escaped")] == [
        0.5,
        0,
        1,
    ]
    assert not any("百家乐" in sample["rewrite"] for sample in audit["list"]["escapes"])

    table = pasp(*command, "--report", tmp_path / "out")
    assert "百家乐超市的鸡蛋今天打折" in table and "Attacker: rules, with 12 attempts" in table
    assert json.loads((tmp_path / "out/audit.json").read_bytes()) == audit


def test_the_stored_test_rows_are_the_default(champion, words, posts):
    pasp("import", posts, "--split", "eval")
    audit = json.loads(pasp("audit", words, "--json"))
    assert (audit["rows"], audit["datasets"]) == (4, ["posts.csv"])


def test_language_models_attack_and_judge_and_a_pause_stops_the_audit(
    champion, words, posts, home, monkeypatch
):
    with serving(capable_model) as server:
        endpoint = {"url": server.url, "model": "m"}
        attacker = {"endpoints": {"a": endpoint}, "rules_weight": 0, "eval_attempts": 2}
        monkeypatch.setenv("PASP_ATTACKER", json.dumps(attacker))
        monkeypatch.setenv("PASP_JUDGE", json.dumps({"endpoint": endpoint}))
        audit = json.loads(pasp("audit", words, "--eval", posts, "--json"))
        assert (audit["attacker"], audit["judge"]) == ("m", "m")
        assert audit["list"]["escape_by_attempt"] == [1, 1]

        (home / "report/audit.json").unlink()
        server.respond = always(error(402))
        with pytest.raises(PaspError, match="run this again"):
            pasp("audit", words, "--eval", posts, "--seed", 1)
    assert not (home / "report/audit.json").exists()


def test_an_empty_list_and_a_missing_model_are_explained(configured, words):
    with pytest.raises(PaspError, match="no trained model"):
        pasp("audit", words)
    words.write_text("\n\n")
    with pytest.raises(PaspError, match="holds no words"):
        pasp("audit", words)
