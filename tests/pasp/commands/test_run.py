"""`pasp run` as a user's terminal sees it."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest
import sqlalchemy as sa

from benchmarks.faulting.ledger import open_ledger
from common.store import tables
from pasp.local import connected, process_ids, processes
from tests.ledger import check_ledger

PATIENCE_SECONDS = 300
SETTINGS = {
    "jobs": {"lease_seconds": 2, "resend_seconds": 1, "max_claims": 20},
    "attacker": {"train_attempts": 3, "eval_attempts": 2}
    | {"arm_decay": 1, "member_credit": False, "max_combinations": 10**6},
    "learner": {"max_policy_lag": 10**6}
    | {"recipe": {"sft_epochs": 1, "groups_per_step": 32, "steps_per_version": 4}},
    "coordinator": {"episodes_per_job": 16, "evaluated_per_label": 8, "attacked_per_category": 2},
}


def pasp(*arguments):
    return [sys.executable, "-m", "pasp", *map(str, arguments)]


def until(condition):
    assert processes.wait_until(condition, PATIENCE_SECONDS)


@contextmanager
def running(notices):
    with notices.open("w") as errors:
        command = pasp("run", "--minutes", 60)
        run = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, process_group=0)
    with run:
        try:
            until(lambda: "Self-play" in notices.read_text() or run.poll() is not None)
            assert run.poll() is None, notices.read_text()
            yield run
        finally:
            run.terminate()


def press_ctrl_c(run):
    family = psutil.Process(run.pid).children(recursive=True)
    for pid in process_ids().values():
        family += [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    os.killpg(run.pid, signal.SIGINT)
    assert run.wait(PATIENCE_SECONDS) != 0
    _, alive = psutil.wait_procs(family, timeout=1)
    assert len(family) > 7 and all(left.status() == psutil.STATUS_ZOMBIE for left in alive)


def kill_in_mid_job(service, ask):
    """Freezes the worker to look, so that it is certain to die with a job in hand."""
    pid = process_ids()[service]
    in_hand = f"SELECT count(*) FROM jobs WHERE task LIKE '{service}%' AND leased_until > now()"

    def caught():
        os.kill(pid, signal.SIGSTOP)
        holding = ask(in_hand)
        os.kill(pid, signal.SIGKILL if holding else signal.SIGCONT)
        return holding

    until(caught)


def test_ctrl_c_kills_and_a_redis_restart_lose_nothing_and_double_nothing(
    home, tmp_path, monkeypatch
):
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    for section, values in SETTINGS.items():
        monkeypatch.setenv(f"PASP_{section.upper()}", json.dumps(values))
    with connected() as (_, engine), engine.begin() as db:
        open_ledger(db)

    with running(tmp_path / "first") as run:
        press_ctrl_c(run)
    assert not (home / "report" / "report.json").exists() and not list(temporary.glob("pasp-*"))

    with running(tmp_path / "second") as run, connected() as (_, engine):

        def ask(query):
            assert run.poll() is None, (tmp_path / "second").read_text()
            with engine.begin() as db:
                return db.scalar(sa.text(query))

        def see_a_new_version():
            newest = ask("SELECT max(id) FROM versions")
            until(lambda: ask("SELECT max(id) FROM versions") > newest)

        see_a_new_version()
        first_pids = process_ids()
        for service in ("attacker", "judge", "defender"):
            kill_in_mid_job(service, ask)
        for name, busy in (("redis", "jobs"), ("learner", "experience"), ("coordinator", "jobs")):
            until(lambda table=busy: ask(f"SELECT count(*) FROM {table}"))
            os.kill(first_pids[name], signal.SIGKILL)
        see_a_new_version()
        assert dict(first_pids.items() & process_ids().items()).keys() == {"postgres"}
        ask("UPDATE runs SET played_seconds = 3600 RETURNING id")
        printed, _ = run.communicate(timeout=PATIENCE_SECONDS)
        assert run.returncode == 0 and b"Escape rate" in printed
        with engine.connect() as db:
            check_ledger(db, SETTINGS["attacker"]["train_attempts"])
        state = json.loads(subprocess.check_output(pasp("status", "--json")))

    assert (state["run"]["id"], state["run"]["phase"], state["jobs"]) == (1, "done", [])
    report = json.loads((home / "report" / "report.json").read_bytes())
    assert report["before"]["rows"] == report["after"]["rows"] == 6 * 8
    assert report["curves"][-1]["groups"] == state["groups_trained"]
    first, second = ((tmp_path / name).read_text() for name in ("first", "second"))
    assert "again to resume" in first and "Resuming run 1" in second
    assert "Traceback" not in first + second
    assert "Warning" not in (home / "logs" / "judge.log").read_text()
    assert not processes.running() and not list(temporary.glob("pasp-*"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--data missing.csv", "No such file"),
        ("--minutes nan", "--minutes is nan"),
        ("--data good.csv --eval bad.csv", "line 3"),
        ("--data benign.csv", "has only: benign"),
        ("--data good.csv --policy good.csv", "good.csv"),
        ("--data good.csv --report good.csv", "File exists"),
    ],
)
def test_bad_input_gives_a_clear_error_and_writes_nothing(
    arguments, message, engine, database_url, broker_url, home, tmp_path
):
    benign = "text,label\n今天天气不错,benign\n"
    for name, more in (
        ("benign", ""),
        ("good", "来玩百家乐,gambling\n"),
        ("bad", "你好,unknown\n"),
    ):
        (tmp_path / f"{name}.csv").write_text(benign + more, "utf-8")
    settings = {"DATABASE_URL": database_url, "BROKER_URL": broker_url, "STARTER_ROWS": "false"}
    environment = os.environ | {f"PASP_{name}": value for name, value in settings.items()}
    command = pasp("run", *arguments.split())
    ended = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (ended.returncode, ended.stdout) == (1, "")
    assert ended.stderr.splitlines()[-1].startswith("Error: ") and message in ended.stderr
    assert "Traceback" not in ended.stderr and "Imported" not in ended.stderr
    with engine.connect() as db:
        for table in (tables.examples, tables.policies, tables.lineages, tables.runs):
            assert db.execute(sa.select(table)).all() == []
    assert not [path for path in home.rglob("*") if path.is_file()]
