import os

from common.liveness import beat


def test_a_beat_renews_the_named_file_and_does_nothing_without_one(tmp_path, monkeypatch):
    alive = tmp_path / "alive"
    beat()
    monkeypatch.setenv("PASP_ALIVE_FILE", str(alive))
    beat()
    os.utime(alive, (0, 0))
    beat()
    assert alive.stat().st_mtime > 0
