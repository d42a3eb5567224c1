import threading

import pytest

from common import liveness
from common.liveness import Pulse


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

    monkeypatch.setattr(liveness, "time", clock := Clock())
    return clock


def test_the_first_beat_makes_the_named_file(tmp_path, monkeypatch):
    monkeypatch.setattr(liveness, "PULSE", Pulse())
    monkeypatch.setenv("PASP_ALIVE_FILE", str(tmp_path / "alive"))
    liveness.beat()
    assert (tmp_path / "alive").exists()


def test_only_a_step_in_hand_can_be_silent(clock):
    pulse = Pulse()
    clock.now = 100
    assert pulse.silent_seconds() == 0
    with pulse.working():
        clock.now = 130
        assert pulse.silent_seconds() == 30
    assert pulse.silent_seconds() == 0


def test_a_beat_renews_its_own_threads_step_and_no_other(clock):
    pulse = Pulse()
    with pulse.working():
        clock.now = 30
        other = threading.Thread(target=pulse.beat)
        other.start()
        other.join()
        assert pulse.silent_seconds() == 30
        pulse.beat()
        assert pulse.silent_seconds() == 0


def test_a_poll_that_found_nothing_is_not_work(clock):
    pulse = Pulse()
    for useful in (True, False):
        with pulse.working() as step:
            clock.now += 5
            step.useful = useful
    assert pulse.worked_seconds() == 5
