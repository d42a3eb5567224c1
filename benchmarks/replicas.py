"""Any number of replicas as real processes, restarted when they die, as by a container engine."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from common.config import Config, home_dir
from common.errors import PaspError
from pasp.local.processes import wait_until
from pasp.local.workers import THREAD_VARIABLES, WORKER_COMMAND

LOOK_SECONDS = 0.1
DRAIN_SECONDS = 60
PATIENCE_SECONDS = 300


class Replica:
    """It has a home of its own, and shares only what its variables name."""

    def __init__(self, service: str, home: Path, command: Sequence[str]) -> None:
        self.service, self.home, self._command = service, home, [*command, service]
        self.variables: dict[str, str] = {}
        # While set, a dead process is not replaced.
        self.held_down = False
        self.crashes = 0
        self.process: subprocess.Popen[bytes] | None = None
        self.log, self._alive_file = home / "log", home / "alive"
        (home / "tmp").mkdir(parents=True)

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    @property
    def ready(self) -> bool:
        return self.running and self._alive_file.exists()

    def keep_running(self) -> None:
        if self.running or self.held_down:
            return
        if self.process and self.process.returncode != -signal.SIGKILL:
            self.crashes += 1
            ending = self.log.read_text("utf-8", "replace").splitlines()[-5:]
            print(f"{self.home.name} stopped by itself:", *ending, sep="\n  ", file=sys.stderr)
        self._alive_file.unlink(missing_ok=True)
        own = {"PASP_HOME": self.home, "PASP_ALIVE_FILE": self._alive_file}
        environment = os.environ | dict.fromkeys(THREAD_VARIABLES, "1") | self.variables
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command,
                env=environment | own | {"TMPDIR": self.home / "tmp"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def send(self, number: int) -> None:
        if self.process:
            self.process.send_signal(number)

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


class Fleet:
    def __init__(self, config: Config, command: Sequence[str]) -> None:
        assert config.database_url is not None and config.broker_url is not None
        self._command = command
        self._variables = {
            "PASP_DATABASE_URL": config.database_url.get_secret_value(),
            "PASP_BROKER_URL": config.broker_url.get_secret_value(),
            "PASP_MODELS_URL": config.models_url or str(home_dir() / "models"),
        }
        self.replicas: list[Replica] = []
        self.ever: list[Replica] = []  # with those that have left
        # Done again and again while waiting.
        self.chores: list[Callable[[], None]] = []

    def add(self, service: str, count: int = 1, variables: Mapping[str, str] | None = None) -> None:
        for _ in range(count):
            home = home_dir() / "replicas" / f"{service}-{len(self.ever)}"
            replica = Replica(service, home, self._command)
            replica.variables = self._variables | dict(variables or {})
            self.replicas.append(replica)
            self.ever.append(replica)
            replica.keep_running()

    def of(self, service: str) -> list[Replica]:
        return [replica for replica in self.replicas if replica.service == service]

    def keep_running(self) -> None:
        for replica in self.replicas:
            replica.keep_running()

    def wait(self, seconds: float, until: Callable[[], object] = bool) -> bool:
        """Meanwhile, dead replicas are restarted."""
        deadline = time.monotonic() + seconds
        while True:
            self.keep_running()
            for chore in self.chores:
                chore()
            if until():
                return True
            if time.monotonic() > deadline:
                return False
            time.sleep(LOOK_SECONDS)

    def insist(self, what: str, until: Callable[[], object]) -> None:
        if not self.wait(PATIENCE_SECONDS, until):
            raise PaspError(f"Gave up waiting for {what}. The logs:\n{self.log_endings()}")

    def drain(self, leaving: Sequence[Replica]) -> None:
        """SIGTERM, and SIGKILL for those that take too long."""
        for replica in leaving:
            self.replicas.remove(replica)
            replica.send(signal.SIGTERM)
        wait_until(lambda: not any(replica.running for replica in leaving), DRAIN_SECONDS)
        for replica in leaving:
            replica.kill()

    def log_endings(self, lines: int = 4) -> str:
        return "\n".join(
            f"{replica.home.name}: {line}"
            for replica in self.replicas
            for line in replica.log.read_text("utf-8", "replace").splitlines()[-lines:]
        )


@contextmanager
def fleet_of(config: Config, command: Sequence[str] = WORKER_COMMAND) -> Iterator[Fleet]:
    fleet = Fleet(config, command)
    try:
        yield fleet
    finally:
        for replica in fleet.ever:
            replica.kill()
