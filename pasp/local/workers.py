"""One process for each service, restarted when it dies and never outliving its launcher."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from common.config import Config, home_dir
from common.domain.services import PLAYERS, SERVICES
from common.errors import PaspError
from pasp.local import processes
from pasp.local.logs import log_ending, log_path, rotate_log
from pasp.local.servers import SERVERS, ensure_running, postgres_answers
from pasp.local.signals import interruptible, uninterrupted

log = logging.getLogger(__name__)

# The loop plays on without it.
CONSOLE = "console"
SINGLE_THREADED = ("attacker", "judge", "coordinator", CONSOLE)
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

# -P keeps the caller's folder, which may have its own `common`, off the import path.
WORKER_COMMAND = (sys.executable, "-P", "-m", "pasp", "worker")
EARLY_SECONDS = 30
MAX_EARLY_DEATHS = 3
CONSOLE_RETRY_SECONDS = 60
# A job that is cut short is claimed again, so there is no need to wait for a long one.
STOP_SECONDS = 2


def _alive_file(service: str) -> Path:
    return processes.run_dir() / f"{service}.alive"


def is_alive(service: str) -> bool:
    """Whether it is running, and has shown a sign of life since it started."""
    return processes.is_running(service) and _alive_file(service).exists()


def silent_services() -> list[str]:
    return [service for service in SERVICES if not is_alive(service)]


class _Worker:
    def __init__(self, service: str, environment: dict[str, str]) -> None:
        if service in SINGLE_THREADED:
            environment = dict.fromkeys(THREAD_VARIABLES, "1") | environment
        _alive_file(service).unlink(missing_ok=True)
        self.started_at = time.monotonic()
        # The guard kills its process group when its input closes, even if we die by SIGKILL.
        # Being a group of its own also keeps a terminal's Ctrl-C away from the worker.
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", "read -r _; kill -KILL 0"], stdin=subprocess.PIPE, process_group=0
        )
        self.process = processes.spawn(
            service,
            [*WORKER_COMMAND, service],
            env=environment | {"PASP_ALIVE_FILE": str(_alive_file(service))},
            process_group=self._guard.pid,
        )

    def kill_group(self) -> None:
        self._guard.communicate()


class Supervisor:
    """Starts what is missing. Workers of another launcher are left to it while it lives."""

    def __init__(self, config: Config, endless: bool, services: Sequence[str] = SERVICES) -> None:
        assert config.database_url is not None
        self._services, self._database_url = services, config.database_url.get_secret_value()
        self._urls = {
            server: url.get_secret_value()
            for server in SERVERS
            if (url := getattr(config, server.setting))
        }
        self._embedded = [server for server, url in self._urls.items() if server.serves(url)]
        self._environment = {
            **os.environ,
            **{f"PASP_{server.setting.upper()}": url for server, url in self._urls.items()},
            "PASP_HOME": str(home_dir()),
            "PASP_COORDINATOR__ENDLESS": str(endless).lower(),
        }
        self._workers: dict[str, _Worker] = {}
        self._early_deaths: Counter[str] = Counter()
        self._console_due = 0.0

    def check(self) -> None:
        """Restarts whatever has died. Raises PaspError if that does not help."""
        with processes.control_lock():
            self._revive_servers()
            for service, worker in list(self._workers.items()):
                if worker.process.returncode is not None:
                    self._bury(service)
            for service in self._services:
                if service == CONSOLE and time.monotonic() < self._console_due:
                    continue
                if service not in self._workers and not processes.is_running(service):
                    with uninterrupted():
                        self._workers[service] = _Worker(service, self._environment)
            for name in processes.running():
                rotate_log(name)

    def stop(self) -> None:
        with uninterrupted():
            ours = [s for s, worker in self._workers.items() if worker.process.returncode is None]
            processes.stop(ours, STOP_SECONDS)
            for worker in self._workers.values():
                worker.kill_group()
                worker.process.wait()

    def _revive_servers(self) -> None:
        if dead := [server for server in self._embedded if not processes.is_running(server.name)]:
            log.warning("Restarting %s.", " and ".join(server.name for server in dead))
            ensure_running(dead)
            self._early_deaths.clear()  # they may have been the server's fault
        for server in self._embedded:
            if not server.serves(self._urls[server]):
                raise PaspError(f"Another program took the port of {server.name}. Start again.")

    def _bury(self, service: str) -> None:
        worker = self._workers.pop(service)
        worker.kill_group()
        status = worker.process.returncode
        early = time.monotonic() - worker.started_at < EARLY_SECONDS
        # A job that crashes a working process is parked in the end, and must not stop the rest.
        killed = status in (-signal.SIGKILL, -signal.SIGTERM) or (
            status < 0 and service in PLAYERS and _alive_file(service).exists()
        )
        if service == CONSOLE and early and not killed:
            self._console_due = time.monotonic() + CONSOLE_RETRY_SECONDS
            log.warning("The console stopped; play goes on. %s", log_ending(service, lines=1))
            return
        if early and not killed and postgres_answers(self._database_url):
            self._early_deaths[service] += 1
        else:
            self._early_deaths[service] = 0
        if self._early_deaths[service] >= MAX_EARLY_DEATHS:
            raise PaspError(f"The {service} keeps stopping as it starts. {log_ending(service)}")
        log.warning("Restarting the %s (status %s; see %s).", service, status, log_path(service))


@contextmanager
def services_running(
    config: Config, endless: bool, services: Sequence[str] = SERVICES
) -> Iterator[Supervisor]:
    """Runs the services of this home. The caller calls `check()` about twice a second."""
    if config.models_url and "learner" in services:
        from common.store.model_files import ModelFiles

        ModelFiles(config).check()  # now, rather than when SFT is over
    with interruptible(), processes.registered("launcher"):
        supervisor = Supervisor(config, endless, services)
        try:
            supervisor.check()
            yield supervisor
        finally:
            supervisor.stop()


def process_ids() -> dict[str, int]:
    """The running services and embedded servers of this home."""
    names = {*SERVICES, CONSOLE, *(server.name for server in SERVERS)}
    return {name: pid for name, pid in processes.running().items() if name in names}
