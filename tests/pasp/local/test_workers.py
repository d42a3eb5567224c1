import json
import os
import signal
import socket
import sys

import psutil
import pytest
from pydantic import SecretStr

from common.domain.services import SERVICES
from common.errors import PaspError
from pasp.local import connected, logs, process_ids, services_running, workers
from pasp.local.processes import wait_until

EVERYTHING = {*SERVICES, "postgres", "redis"}


@pytest.fixture
def worker_runs(monkeypatch):
    def use(code):
        source = f"import json, os, pathlib, signal, sys, time\n{code}\ntime.sleep(600)"
        monkeypatch.setattr(workers, "WORKER_COMMAND", (sys.executable, "-uS", "-c", source))

    return use


@pytest.fixture
def config(monkeypatch, database_url, broker_url):
    monkeypatch.setenv("PASP_DATABASE_URL", database_url)
    monkeypatch.setenv("PASP_BROKER_URL", broker_url)
    with connected() as (config, _):
        yield config


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def have_ended(processes):
    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return wait_until(lambda: all(map(has_ended, processes)), 30)


def first_line(service):
    assert wait_until(lambda: "\n" in logs.log_path(service).read_text(), 30)
    return logs.log_path(service).read_text().splitlines()[0]


def test_workers_get_the_urls_and_default_thread_counts(config, worker_runs, monkeypatch):
    for name in ("OMP_NUM_THREADS", "PASP_DATABASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("MKL_NUM_THREADS", "7")
    worker_runs(
        "print(json.dumps({k: v for k, v in os.environ.items() if 'PASP' in k or 'NUM' in k}))"
    )
    with services_running(config, endless=False):
        judge, learner = (json.loads(first_line(name)) for name in ("judge", "learner"))
    assert judge["PASP_DATABASE_URL"] == config.database_url.get_secret_value()
    assert judge["PASP_COORDINATOR__ENDLESS"] == "false"
    assert (judge["OMP_NUM_THREADS"], judge["MKL_NUM_THREADS"]) == ("1", "7")
    assert "OMP_NUM_THREADS" not in learner


def test_whatever_is_killed_is_restarted_every_time(worker_runs):
    worker_runs("")
    with connected() as (config, engine), services_running(config, endless=True) as services:
        for name in (*sorted(EVERYTHING), *["judge"] * workers.MAX_EARLY_DEATHS):
            before = process_ids()
            os.kill(before[name], signal.SIGKILL)
            assert wait_until(
                lambda: services.check() or process_ids().get(name) not in (None, before[name]),  # noqa: B023
                30,
            )
            assert process_ids() | {name: before[name]} == before
        with engine.connect() as db:
            assert db.exec_driver_sql("SELECT 1").scalar() == 1
    assert process_ids() == {}


def test_a_service_that_keeps_dying_is_reported_with_its_log(config, worker_runs):
    worker_runs("if sys.argv[1] == 'judge': sys.exit('no such endpoint')")
    with (
        pytest.raises(PaspError, match=r"(?s)judge keeps stopping.*no such endpoint"),
        services_running(config, endless=True) as services,
    ):
        wait_until(services.check, 30)
    assert process_ids() == {}


def test_a_worker_that_ignores_sigterm_is_killed_with_its_children(config, worker_runs):
    worker_runs("signal.signal(signal.SIGTERM, signal.SIG_IGN)\nif pid := os.fork(): print(pid)")
    with services_running(config, endless=True):
        family = [psutil.Process(int(first_line(service))) for service in SERVICES]
        family += map(psutil.Process, process_ids().values())
    assert have_ended(family)


def test_a_full_log_is_rotated_under_a_running_worker(config, worker_runs, monkeypatch):
    monkeypatch.setattr(logs, "MAX_LOG_BYTES", 100)
    worker_runs("os.write(1, b'x' * 1000)")
    with services_running(config, endless=True) as services:
        rotated = logs.log_path("judge").with_suffix(".log.1")
        assert wait_until(lambda: services.check() or rotated.exists(), 30)
    assert [path.stat().st_size for path in sorted(logs.log_path("").parent.glob("judge*"))] == [
        0,
        100,
    ]


@pytest.mark.parametrize(
    ("send", "number"),
    [
        (os.killpg, signal.SIGINT),
        (os.kill, signal.SIGINT),
        (os.kill, signal.SIGTERM),
        (os.kill, signal.SIGHUP),
    ],
)
def test_a_signal_leaves_no_process_and_no_traceback(launch, send, number):
    launcher = launch("supervise")
    assert set(process_ids()) == {*EVERYTHING, "console"}
    family = descendants(launcher)
    send(launcher.pid, number)
    assert launcher.communicate(timeout=60) == ("", "")
    assert have_ended(family)


def test_workers_do_not_outlive_a_killed_launcher(config, launch):
    launcher = launch("supervise")
    family = descendants(launcher)
    assert set(process_ids().values()) < {process.pid for process in family}
    launcher.kill()
    assert have_ended(family)


def test_a_second_launcher_shares_the_workers_and_then_takes_over(config, launch, worker_runs):
    worker_runs("")
    first = launch("supervise")
    pids = process_ids()
    with services_running(config, endless=False):
        assert process_ids() == pids
    assert process_ids() == pids
    with services_running(config, endless=False) as services:
        first.terminate()
        first.wait()
        services.check()
        assert set(process_ids()) == set(SERVICES)


def test_a_console_that_cannot_start_leaves_the_loop_running(config, worker_runs, caplog):
    worker_runs("if sys.argv[1] == 'console': sys.exit('the port is taken')")
    with services_running(config, endless=True, services=(*SERVICES, "console")) as services:
        assert wait_until(lambda: services.check() or "the port is taken" in caplog.text, 30)
        for _ in range(workers.MAX_EARLY_DEATHS):
            services.check()
        assert set(process_ids()) == set(SERVICES)


@pytest.mark.parametrize("cause", ["a job that crashes it", "a database that is away"])
def test_a_worker_is_restarted_for_as_long_as_it_dies_of(cause, config, worker_runs, caplog):
    with socket.socket() as closed:
        if "job" in cause:
            worker_runs(
                "open(os.environ['PASP_ALIVE_FILE'], 'w'); signal.raise_signal(signal.SIGUSR1)"
            )
        else:
            closed.bind(("127.0.0.1", 0))
            away = SecretStr(f"postgresql://pasp@127.0.0.1:{closed.getsockname()[1]}/pasp")
            config = config.model_copy(update={"database_url": away})
            worker_runs("sys.exit(1)")
        with services_running(config, endless=True, services=["judge"]) as services:
            enough = 2 * workers.MAX_EARLY_DEATHS
            assert wait_until(lambda: services.check() or caplog.text.count("judge (") > enough, 60)
