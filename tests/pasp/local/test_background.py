import sys

import pytest

from common.domain.services import SERVICES
from common.errors import PaspError
from pasp.local import background, logs, process_ids, processes


def test_the_stack_starts_once_and_stops_completely(monkeypatch, launcher_command):
    monkeypatch.setattr(background, "LAUNCHER_COMMAND", (*launcher_command, "supervise"))
    background.start_in_background()
    pids = process_ids()
    assert set(pids) == {*SERVICES, "console", "postgres", "redis"}
    background.start_in_background()
    assert process_ids() == pids
    assert background.stop_everything()
    assert processes.running() == {}
    assert not background.stop_everything()


def test_a_stack_that_cannot_start_is_reported_with_its_log(monkeypatch):
    monkeypatch.setattr(background, "LAUNCHER_COMMAND", (sys.executable, "-c", "exit('no room')"))
    with pytest.raises(PaspError, match=r"(?s)did not start.*no room"):
        background.start_in_background()


def test_a_stack_that_stays_silent_is_reported_and_stopped(monkeypatch):
    monkeypatch.setattr(background, "LAUNCHER_COMMAND", ("sleep", "600"))
    monkeypatch.setattr(background, "HEALTHY_SECONDS", 0.1)
    with pytest.raises(PaspError, match="No sign of life from the attacker"):
        background.start_in_background()
    assert processes.running() == {}


@pytest.mark.parametrize("killed", [False, True])
def test_stopping_reaches_a_foreground_launcher_and_its_leftovers(launch, killed):
    launcher = launch("supervise")
    if killed:
        launcher.kill()
    assert background.stop_everything()
    assert processes.running() == {}
    assert launcher.wait(30) != 0


def test_the_consoles_address_is_the_newest_in_its_log(monkeypatch, launcher_command):
    with logs.open_log("console") as log:
        for port in (1, 2):
            log.write(b'{"message": "The console is at http://127.0.0.1:%d"}\n' % port)
    assert background.console_address() is None
    monkeypatch.setattr(background, "LAUNCHER_COMMAND", (*launcher_command, "supervise"))
    background.start_in_background()
    assert background.console_address() == "http://127.0.0.1:2"
