import json

import pytest
from typer.testing import CliRunner

from common.store import tables
from common.store.runs import pause_play
from pasp.cli import app
from tests.watching import add_replicas

FIRST_RELEASES_FIELDS = {
    *("processes", "run", "champion", "head", "groups_trained", "groups_waiting"),
    *("jobs", "examples", "usage_today", "paused"),
}


def status(*options):
    return CliRunner().invoke(app, ["status", *options], catch_exceptions=False).stdout


@pytest.fixture
def playing(deployment, configured):
    deployment.add_usual_rows()
    deployment.begin_play(endless=True)
    return deployment


def test_the_status_names_the_bottleneck_and_the_service_to_scale(playing):
    playing.coordinator.tick()
    playing.work()
    waiting = len(playing.rows(tables.experience))
    playing.publish()
    playing.call(add_replicas, judge=0.93)
    state = json.loads(status("--json"))
    assert set(state) > FIRST_RELEASES_FIELDS
    assert state["groups_trained"] == waiting > 0
    assert (state["bottleneck"]["cause"], state["scale"]) == ("slow_service", "judge")
    text = status()
    assert "The judge sets the pace (93% busy" in text and "1 judge (93% busy)" in text


def test_a_paused_and_stopped_deployment_says_both(playing):
    playing.call(pause_play, "someone")
    state = json.loads(status("--json"))
    assert state["play_paused"] and state["paused"] == {}
    text = status()
    assert "No service is running" in text and "`pasp resume`" in text
    assert "No judge" not in text
    playing.call(add_replicas, ready=False)
    assert "Redis is away" in status()
