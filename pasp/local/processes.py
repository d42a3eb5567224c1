"""Which processes run for this home.

Each inherits a lock on the file that holds its pid. The kernel drops the lock when the process and
its forks are gone, so neither a crash, a reboot nor a reused pid can make a dead one look alive.
"""

import fcntl
import os
import signal
import subprocess
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import psutil
from filelock import FileLock

from common.config import home_dir
from pasp.local.logs import open_log
from pasp.local.signals import uninterrupted


def run_dir() -> Path:
    folder = home_dir() / "run"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def control_lock() -> FileLock:
    """Held while deciding to start or stop anything."""
    return FileLock(run_dir() / "control.lock")


def is_running(name: str) -> bool:
    try:
        with (home_dir() / "run" / f"{name}.pid").open() as record:
            fcntl.flock(record, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def running(pattern: str = "*") -> dict[str, int]:
    pids = {}
    for path in sorted((home_dir() / "run").glob(f"{pattern}.pid")):
        # A record is empty for a moment before its process starts, and may go at any time.
        with suppress(FileNotFoundError, ValueError):
            if is_running(path.stem):
                pids[path.stem] = int(path.read_text())
    return pids


@contextmanager
def _claimed(name: str) -> Iterator[IO[str]]:
    with (run_dir() / f"{name}.pid").open("w") as record:
        fcntl.flock(record, fcntl.LOCK_EX)
        yield record


@contextmanager
def registered(role: str) -> Iterator[None]:
    """Lists this process under `ROLE-*`, which any number of processes may share."""
    name = f"{role}-{uuid.uuid4().hex}"
    with ExitStack() as stack:
        with control_lock():
            for path in run_dir().glob(f"{role}-*.pid"):
                if not is_running(path.stem):
                    path.unlink(missing_ok=True)
            record = stack.enter_context(_claimed(name))
            stack.callback(Path(record.name).unlink, missing_ok=True)
            print(os.getpid(), file=record, flush=True)
        yield


def spawn(
    name: str, command: Sequence[str | Path], pass_fds: Sequence[int] = (), **options: Any
) -> subprocess.Popen[bytes]:
    """Starts `command` as `name`, which must not be running, with its output in a log."""
    options.setdefault("stdin", subprocess.DEVNULL)
    with uninterrupted(), _claimed(name) as record, open_log(name) as log:
        process = subprocess.Popen(
            command, stdout=log, stderr=log, pass_fds=(record.fileno(), *pass_fds), **options
        )
        print(process.pid, file=record)
    # Another command may be the one to stop it, and should not leave a zombie here.
    threading.Thread(target=process.wait, daemon=True).start()
    return process


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def stop(names: Iterable[str], grace_seconds: float, ask: int = signal.SIGTERM) -> None:
    """Asks the named processes to end, then kills those that have not, with their children."""
    pids = {name: pid for wanted in names for name, pid in running(wanted).items()}

    def left() -> list[int]:
        return [pid for name, pid in pids.items() if is_running(name)]

    for pid in pids.values():
        with suppress(ProcessLookupError):
            os.kill(pid, ask)
    if not wait_until(lambda: not left(), grace_seconds):
        for pid in left():
            _kill_tree(pid)
        wait_until(lambda: not left(), 5)


def _kill_tree(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.kill()
