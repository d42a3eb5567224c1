import subprocess
import sys
from pathlib import Path

import pytest

from pasp.local.background import stop_everything
from pasp.local.processes import wait_until
from pasp.local.workers import silent_services


@pytest.fixture(autouse=True)
def _nothing_is_left_running(home):
    yield
    stop_everything()


@pytest.fixture
def launcher_command():
    return (sys.executable, str(Path(__file__).with_name("launcher.py")))


@pytest.fixture
def launch(launcher_command):
    """Starts another command on this test's home, and waits until it is under way."""
    started = []

    def start(mode):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen([*launcher_command, mode], start_new_session=True, **pipes)
        started.append(process)
        assert process.stdout.readline() == "connected\n", process.stderr.read()
        if mode == "supervise":
            assert wait_until(lambda: not silent_services(), 60)
        return process

    yield start
    for process in started:
        process.kill()
        process.communicate()
