import os

from common.liveness import beat, bridge_beats
from pasp.local.processes import wait_until


def test_a_beat_renews_the_named_file_and_does_nothing_without_one(tmp_path, monkeypatch):
    alive = tmp_path / "alive"
    beat()
    monkeypatch.setenv("PASP_ALIVE_FILE", str(alive))
    beat()
    os.utime(alive, (0, 0))
    beat()
    assert alive.stat().st_mtime > 0


def test_a_beat_is_repeated_through_a_long_step_but_not_through_a_hang(tmp_path, monkeypatch):
    def is_repeated(name, patience_seconds, wait_seconds):
        beat()
        with monkeypatch.context() as patch:
            patch.setenv("PASP_ALIVE_FILE", str(tmp_path / name))
            stop = bridge_beats(patience_seconds, every_seconds=0.01)
            repeated = wait_until((tmp_path / name).exists, wait_seconds)
            stop.set()
        return repeated

    assert not is_repeated("hung", 0, 0.2)
    assert is_repeated("busy", 600, 60)
