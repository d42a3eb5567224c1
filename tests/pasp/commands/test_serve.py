"""`pasp serve` as a process, with the small compact model."""

import subprocess
import sys
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path

import httpx2
import openai
import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

from benchmarks.moderating.programs import serving
from benchmarks.moderating.swaps import promote, swap_under_load
from common.config import load_config
from common.models.protocols import MODEL_FILE
from common.readers.policy_file import default_policy
from common.store.database import NewerSchema
from common.store.model_files import ModelFiles
from common.store.word_lists import add_phrases
from pasp.cli import app
from pasp.local import connected
from pasp.local.processes import wait_until

HARMLESS = "今天天气不错，一起去公园散步吧"


@pytest.fixture(autouse=True)
def _quick_polls(home, monkeypatch):
    monkeypatch.setenv("PASP_API__POLL_SECONDS", "0.05")


def verdict_from(port):
    url, body = f"http://127.0.0.1:{port}/v1/moderate", {"items": [{"text": HARMLESS}]}
    return httpx2.post(url, json=body, timeout=60, trust_env=False).json()["results"][0]


def test_ten_version_swaps_under_load_fail_no_request(engine, champion, small_model):
    texts = islice(cycle([HARMLESS, "百家乐真人荷官在线发牌"]), 200_000)
    with serving() as port:
        outcome = swap_under_load(
            engine, load_config(), port, [small_model] * 10, default_policy(), texts
        )
    assert len(outcome.models) == 11 and outcome.failed == 0


def test_it_outlives_a_corrupt_version_and_its_servers_and_restarts_without_them(
    small_model, home, monkeypatch
):
    with ExitStack() as servers:
        config, engine = servers.enter_context(connected())
        monkeypatch.setenv("PASP_DATABASE_URL", config.database_url.get_secret_value())
        good = promote(engine, config, small_model, default_policy())
        with serving() as port:
            assert verdict_from(port)["action"] == "pass"
            with engine.begin() as db:
                add_phrases(db, "deny", ["公园"], "abuse")
            assert wait_until(lambda: verdict_from(port)["action"] == "block", 60)
            expected = verdict_from(port)

            write = ModelFiles.write
            monkeypatch.setattr(ModelFiles, "write", lambda *a: (write(*a)[0], {MODEL_FILE: "0"}))
            promote(engine, config, small_model, default_policy())
            assert not wait_until(lambda: verdict_from(port) != expected, 0.5)

            servers.close()
            assert not wait_until(lambda: verdict_from(port) != expected, 0.5)
    with serving() as port:
        assert verdict_from(port) == expected and expected["model"] == good.name


def test_a_database_of_a_newer_pasp_is_refused(engine, configured, monkeypatch):
    monkeypatch.setattr("common.watching.logs.log_as_service", lambda *_: None)
    with engine.begin() as db:
        db.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(NewerSchema):
        CliRunner().invoke(app, ["serve", "--port", "0"], catch_exceptions=False)


def test_an_export_serves_by_itself_and_keeps_to_its_spec(champion, insult, tmp_path, monkeypatch):
    CliRunner().invoke(app, ["export", str(tmp_path / "export")], catch_exceptions=False)
    unused = [tmp_path / name for name in ("PASP_HOME", "PASP_CACHE", "HF_HOME")]
    for folder in unused:
        monkeypatch.setenv(folder.name, str(folder))
    for name in ("PASP_DATABASE_URL", "PASP_BROKER_URL"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("PASP_API_KEY", "a-key")
    with serving("--model", (tmp_path / "export").rename(tmp_path / "moved")) as port:
        url = f"http://127.0.0.1:{port}"
        with openai.OpenAI(base_url=f"{url}/v1", api_key="a-key") as client:
            reply = client.moderations.create(input=[HARMLESS, insult])
            with pytest.raises(openai.AuthenticationError):
                client.with_options(api_key="another").moderations.create(input=HARMLESS)
        fuzzed = subprocess.run(
            [
                *(Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json"),
                *("--header", "Authorization: Bearer a-key", "--checks", "all"),
                *("--max-examples", "25", "--seed", "0", "--generation-database", "none"),
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    assert (reply.model, [r.flagged for r in reply.results]) == (champion.name, [False, True])
    assert not any(folder.exists() for folder in unused)
    assert fuzzed.returncode == 0, fuzzed.stdout
