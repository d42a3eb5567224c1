"""The embedded Postgres and Redis of this home. Callers hold `processes.control_lock`."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import psycopg
from psycopg.conninfo import make_conninfo

from common.assets import conda_prefix
from common.config import home_dir
from common.errors import PaspError
from pasp.local import credentials, processes
from pasp.local.logs import log_ending, open_log
from pasp.local.unprivileged import hand_over, lent_folder, server_account

LOOPBACK = "127.0.0.1"
SERVER_PACKAGES = ("postgresql=18", "redis-server=8")
START_SECONDS = 120  # recovery after a crash replays the log

POSTGRES_SETTINGS = {
    "shared_buffers": "128MB",
    "max_connections": "300",  # a replica holds up to 16
    "max_wal_size": "512MB",
    "jit": "off",
    # Jobs and experience are deleted seconds after they are written.
    "autovacuum_naptime": "5s",
    "autovacuum_vacuum_scale_factor": "0.05",
    "autovacuum_vacuum_cost_limit": "2000",
    # Statements, their values and the details of errors hold users' text.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_parameter_max_length": "0",
    "log_checkpoints": "off",
}


def programs_dir() -> Path:
    return conda_prefix("servers", SERVER_PACKAGES) / "bin"


def postgres_answers(url: str) -> bool:
    """An address that libpq cannot read counts as answered, since waiting would not mend it."""
    try:
        address = make_conninfo(url, connect_timeout=2)
    except psycopg.ProgrammingError:
        return True
    return psycopg.pq.PGconn.ping(address.encode()) == psycopg.pq.Ping.OK


class Server(ABC):
    name: str
    setting: str  # the field of the configuration that holds its URL
    stop_signal: int

    @abstractmethod
    def url(self) -> str: ...

    @abstractmethod
    def _spawn(self) -> None: ...

    @abstractmethod
    def _answers(self) -> bool: ...

    def serves(self, url: str) -> bool:
        return self._file("port").exists() and url == self.url()

    def start(self) -> None:
        """Keeps the last port if it can, so that processes that know it reconnect."""
        if not processes.is_running(self.name):
            self._file("port").parent.mkdir(mode=0o700, exist_ok=True)
            port = _free_port(self._port()) or _free_port(0)
            credentials.write_file(self._file("port"), str(port))
            self._spawn()

    def wait_until_ready(self) -> bool:
        """False if the server ended instead."""
        if not processes.wait_until(
            lambda: not processes.is_running(self.name) or self._answers(), START_SECONDS
        ):
            raise PaspError(f"The embedded {self.name} does not answer. {log_ending(self.name)}")
        return processes.is_running(self.name)

    def stop(self) -> None:
        processes.stop([self.name], grace_seconds=10, ask=self.stop_signal)

    def _file(self, suffix: str) -> Path:
        return home_dir() / "secrets" / f"{self.name}_{suffix}"

    def _port(self) -> int:
        return int(self._file("port").read_text()) if self._file("port").exists() else 0

    def _password(self) -> str:
        return credentials.kept_secret(self._file("password"))


class Postgres(Server):
    name = "postgres"
    setting = "database_url"
    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave

    def url(self) -> str:
        return credentials.postgres_url(self._password(), f"{LOOPBACK}:{self._port()}")

    def _spawn(self) -> None:
        data = home_dir() / "postgres"
        if not data.exists():
            self._create(data)
        # Our own lock shows that it is stale. Postgres would be misled by a reused pid.
        (data / "postmaster.pid").unlink(missing_ok=True)
        settings = POSTGRES_SETTINGS | {
            "listen_addresses": LOOPBACK,
            "port": str(self._port()),
            "unix_socket_directories": "",
        }
        flags = [f"--{name}={value}" for name, value in settings.items()]
        with lent_folder(data) as (path, descriptor), _program("postgres") as (postgres, options):
            processes.spawn(self.name, [postgres, "-D", path, *flags], [descriptor], **options)

    def _create(self, data: Path) -> None:
        for abandoned in data.parent.glob("postgres-draft-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        draft = Path(tempfile.mkdtemp(prefix="postgres-draft-", dir=data.parent))
        flags = ["--username=pasp", "--pwfile=/dev/stdin", "--auth=scram-sha-256"]
        flags += ["--encoding=UTF8", "--locale=C", "--locale-provider=builtin"]
        flags += ["--builtin-locale=C.UTF-8", "--no-instructions", "--set=timezone=UTC"]
        with (
            lent_folder(draft) as (path, descriptor),
            _program("initdb") as (initdb, options),
            _private_input(self._password()) as password,
            open_log(self.name) as log,
        ):
            options |= {"stdin": password, "stdout": log, "stderr": log, "pass_fds": [descriptor]}
            process = subprocess.Popen([initdb, "-D", path, *flags], **options)
            try:
                process.wait()
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
        if process.returncode:
            raise PaspError(f"Could not create the database in {data}. {log_ending(self.name)}")
        draft.rename(data)

    def _answers(self) -> bool:
        return postgres_answers(self.url())


class Redis(Server):
    name = "redis"
    setting = "broker_url"
    stop_signal = signal.SIGTERM

    def url(self) -> str:
        return credentials.redis_url(self._password(), f"{LOOPBACK}:{self._port()}")

    def _spawn(self) -> None:
        conf = f"{credentials.redis_conf(self._password())}bind {LOOPBACK}\nport {self._port()}\n"
        with _program("redis-server") as (server, options), _private_input(conf) as stdin:
            processes.spawn(self.name, [server, "-"], stdin=stdin, **options)

    def _answers(self) -> bool:
        """It has nothing to load. Importing its client would cost most commands 0.1 s."""
        try:
            with socket.create_connection((LOOPBACK, self._port()), timeout=2) as connection:
                connection.sendall(b"PING\r\n")
                return connection.recv(64).startswith(b"-NOAUTH")
        except OSError:
            return False


SERVERS = (Postgres(), Redis())


def ensure_running(servers: Sequence[Server]) -> None:
    for server in servers:
        server.start()
    for server in servers:
        if not server.wait_until_ready():
            # One that was found running may have been on its way out.
            server.start()
            if not server.wait_until_ready():
                raise PaspError(
                    f"The embedded {server.name} did not start. {log_ending(server.name)}"
                )


@contextmanager
def _program(name: str) -> Iterator[tuple[Path, dict[str, Any]]]:
    """A server's program, and the options for `subprocess` to start it with."""
    path = programs_dir() / name
    # A session of its own, because it serves other commands after a Ctrl-C in this one.
    options = {"cwd": "/", "env": {"LC_ALL": "C"}, "start_new_session": True}
    try:
        yield path, options | server_account()
    except PermissionError as error:
        if error.filename != path:
            raise
        raise PaspError(
            f"Cannot run {path}. Under root the servers run as the user nobody: set PASP_CACHE "
            "to a folder that every user may enter, or set PASP_DATABASE_URL and PASP_BROKER_URL."
        ) from error


@contextmanager
def _private_input(content: str) -> Iterator[IO[str]]:
    """A file without a name, to pass a password that a command line would show to everyone."""
    with tempfile.TemporaryFile("w+") as file:
        file.write(content)
        file.seek(0)
        hand_over(file.fileno())
        yield file


def _free_port(wanted: int) -> int | None:
    """`wanted` if it is free; for 0, any port that is."""
    try:
        with socket.create_server((LOOPBACK, wanted)) as probe:
            return probe.getsockname()[1]
    except OSError:
        return None
