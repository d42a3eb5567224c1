"""`pasp experiment`, and `pasp eval` on what it trained, as a user's terminal sees them."""

import json
import os
import signal
import subprocess
import sys

import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

from common.errors import PaspError
from common.store import tables
from pasp.cli import app
from pasp.local import connected, processes
from pasp.starter import starter_examples

SETTINGS = """
starter_rows = false
attacker = {train_attempts = 2, eval_attempts = 3}
coordinator = {episodes_per_job = 4, attacked_per_category = 8}
learner.recipe = {sft_epochs = 10, sft_batch = 32, groups_per_step = 16, steps_per_version = 2}
"""


def pasp(*arguments):
    return [sys.executable, "-m", "pasp", *map(str, arguments)]


def test_an_experiment_resumes_shares_its_sft_and_repeats_under_pasp_eval(
    home, engine, configured, tmp_path, monkeypatch
):
    (home / "config.toml").write_text(SETTINGS)
    rows = [row for row in starter_examples() if row.label in ("benign", "gambling")][::8]
    lines = (json.dumps({"text": row.text, "label": row.label}) for row in rows)
    (data := tmp_path / "rows.jsonl").write_text("\n".join(lines))
    out = tmp_path / "out"
    arguments = ["experiment", "--data", data, "--report", out, "--minutes", 0.03, "--seeds", 1]
    command = pasp(*arguments, "--only", "self-play")

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as first:
        assert any(line.startswith("[2/2]") for line in first.stderr)
        os.killpg(first.pid, signal.SIGINT)
        assert "again to resume" in first.stderr.read()
    assert list(json.loads((out / "experiment.json").read_bytes())["variants"]) == ["sft"]

    second = subprocess.run(command, capture_output=True, text=True)
    assert second.returncode == 0 and "SFT, seed 0: kept" in second.stderr, second.stderr
    report = json.loads((out / "experiment.json").read_bytes())
    sft, played = (report["variants"][name] for name in ("sft", "self-play"))
    (result,) = played["seeds"]
    assert result["groups"] > 0 and result["gate"]["reasons"] and sft["mean"]["attacked"] > 0
    assert played["mean"]["asr_cut"] == 1 - played["mean"]["asr"] / sft["mean"]["asr"]
    for text in (second.stdout, (out / "experiment.html").read_text()):
        assert "Self-play without views" in text and "no attacker endpoint has only_for" in text
    with engine.connect() as db:
        assert not db.execute(sa.select(tables.examples)).all()
    assert [path.name for path in home.iterdir()] == ["config.toml"]

    for name in ("PASP_DATABASE_URL", "PASP_BROKER_URL"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("PASP_HOME", str(out / "state"))
    (out / "state" / "config.toml").write_text(SETTINGS)
    name = result["figures"]["model"]
    options = "--version", name, "--json", "--report", out
    with connected() as (_, own), own.connect() as db:
        starts = db.scalars(sa.select(tables.versions.c.folder).filter_by(generation=0)).all()
        assert len(starts) == 2 and len(set(starts)) == 1
        measured = subprocess.check_output(pasp("eval", *options))
    assert json.loads(measured)["versions"][name] == result["figures"]
    assert (out / "eval.html").read_text().count("<svg") == 3
    assert not processes.running()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("experiment --report out --only grpo", "no variant 'grpo'"),
        ("experiment --report out --retained", "generative defenders only"),
        ("experiment --report out --minutes nan", "--minutes is nan"),
        ("eval --report out --strategies CTX,XYZ", "no strategy is called XYZ"),
        ("eval --report out --version head", "no trained model yet"),
    ],
)
def test_bad_input_gives_a_clear_error_and_writes_nothing(
    arguments, message, configured, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(PaspError, match=message):
        CliRunner().invoke(app, arguments.split(), catch_exceptions=False)
    assert not list(tmp_path.iterdir())
