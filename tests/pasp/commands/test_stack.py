import pytest

from tests.upkeeping import pasp


@pytest.mark.parametrize("starter_rows", [True, False])
def test_up_says_so_if_nothing_can_be_trained(configured, monkeypatch, caplog, starter_rows):
    monkeypatch.setenv("PASP_STARTER_ROWS", str(starter_rows))
    monkeypatch.setattr("pasp.local.background.play_until_stopped", lambda _: None)
    pasp("up", "--foreground")
    assert ("Nothing will train yet" in caplog.text) != starter_rows
