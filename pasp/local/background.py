"""The launcher that `pasp up` leaves running, and stopping everything of a home."""

import re
import sys
import time

from common.config import Config
from common.domain.services import SERVICES
from common.errors import PaspError
from pasp.local import processes
from pasp.local.logs import log_ending, log_path
from pasp.local.servers import SERVERS
from pasp.local.signals import interruptible
from pasp.local.workers import (
    CONSOLE,
    STOP_SECONDS,
    is_alive,
    services_running,
    silent_services,
)

NAME = "stack"
LAUNCHER_COMMAND = (sys.executable, "-P", "-m", "pasp", "up", "--foreground")
HEALTHY_SECONDS = 180
LAUNCHER_STOP_SECONDS = 15


def play_until_stopped(config: Config) -> None:
    with services_running(config, endless=True, services=(*SERVICES, CONSOLE)) as services:
        while True:
            time.sleep(0.5)
            services.check()


def start_in_background() -> None:
    """Returns when every service has shown a sign of life. A start that fails leaves nothing."""
    with interruptible():
        ours = False
        try:
            with processes.control_lock():
                if ours := not processes.is_running(NAME):
                    processes.spawn(NAME, LAUNCHER_COMMAND, start_new_session=True)
            _wait_until_healthy()
        except BaseException:
            if ours:
                processes.stop([NAME], LAUNCHER_STOP_SECONDS)
            raise


def _wait_until_healthy() -> None:
    processes.wait_until(
        lambda: not (processes.is_running(NAME) and silent_services()), HEALTHY_SECONDS
    )
    if not processes.is_running(NAME):
        raise PaspError(f"The stack did not start. {log_ending(NAME, lines=20)}")
    if silent := silent_services():
        logs = ", ".join(str(log_path(service)) for service in silent)
        raise PaspError(f"No sign of life from the {', '.join(silent)}. See {logs}.")


def console_address() -> str | None:
    """Where the console of a started stack listens, as its log says; None if it has stopped."""
    processes.wait_until(
        lambda: is_alive(CONSOLE) or not processes.is_running(CONSOLE), HEALTHY_SECONDS
    )
    if not is_alive(CONSOLE):
        return None
    said = re.findall(
        r"console is at (http://[^\s\"]+)", log_path(CONSOLE).read_text("utf-8", "replace")
    )
    return said[-1] if said else None


def stop_everything() -> bool:
    """Whether anything was running."""
    if not processes.running():
        return False
    # Launchers first, or they would restart the rest.
    processes.stop([NAME, "launcher-*"], LAUNCHER_STOP_SECONDS)
    with processes.control_lock():
        processes.stop((*SERVICES, CONSOLE), STOP_SECONDS)
        for server in SERVERS:
            server.stop()
    return True
