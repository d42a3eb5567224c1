import json

import pytest
from typer.testing import CliRunner

from common.errors import PaspError
from common.store.policies import current_policy
from pasp.cli import app


def pasp(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture
def files(tmp_path):
    (tmp_path / "good.csv").write_text("文本,标签,上文\n你好,正常,\n顶顶顶,灌水,新帖\n", "utf-8")
    (tmp_path / "bad.csv").write_text("文本,标签\n再见,\n", "utf-8")
    (tmp_path / "p.yaml").write_text(pasp("init", tmp_path / "good.csv"), "utf-8")
    return tmp_path


@pytest.fixture
def servers(database_url, broker_url, monkeypatch):
    monkeypatch.setenv("PASP_DATABASE_URL", database_url)
    monkeypatch.setenv("PASP_BROKER_URL", broker_url)


def test_a_dry_run_prints_rows_and_leaves_no_trace(files, home):
    output = pasp("import", files / "good.csv", "--dry-run", "--json", "--label-map", "灌水=abuse")
    assert list(map(json.loads, output.splitlines())) == [
        {"text": "你好", "label": "benign"},
        {"text": "顶顶顶", "label": "abuse", "context": "新帖"},
    ]
    assert list(home.iterdir()) == []


def test_a_given_policy_serves_later_imports_and_dry_runs(files, servers):
    assert "2 new rows" in pasp("import", files / "good.csv", "--policy", files / "p.yaml")
    assert json.loads(pasp("import", files / "good.csv", "--json"))["known"] == 2
    assert "灌水" in pasp("import", files / "good.csv", "--dry-run")


def test_one_bad_file_stores_neither_rows_nor_policy(files, servers, engine, home):
    with pytest.raises(PaspError, match=r"bad\.csv, line 2"):
        pasp("import", files / "good.csv", files / "bad.csv", "--policy", files / "p.yaml")
    with engine.connect() as db:
        assert current_policy(db) is None
        assert db.exec_driver_sql("SELECT count(*) FROM examples").scalar() == 0
    assert not (home / "policy.yaml").exists()


@pytest.mark.parametrize("value", ["1", "=abuse", "1=abuse,1=fraud"])
def test_a_malformed_label_map_is_refused(files, value):
    with pytest.raises(PaspError, match="--label-map"):
        pasp("import", files / "good.csv", "--dry-run", "--label-map", value)
