import logging

import pytest

from common.domain.lineage import Phase
from common.errors import PaspError
from common.store.endpoint_limits import lock_endpoint, pause_endpoint
from common.store.runs import update_run
from pasp.reporting import progress


def test_a_pause_is_shown_as_it_begins_and_a_failure_ends_the_wait(deployment, caplog, monkeypatch):
    deployment.add_usual_rows()
    run = deployment.start()
    deployment.call(lock_endpoint, "judge")
    events = [
        lambda: None,
        lambda: deployment.call(pause_endpoint, "judge", 600, "Billing [/failed]."),
        lambda: deployment.call(update_run, run.id, phase=Phase.FAILED, note="The disk is full."),
    ]
    monkeypatch.setattr(progress, "POLL_SECONDS", 0)
    caplog.set_level(logging.INFO, progress.__name__)
    with pytest.raises(PaspError, match="The disk is full"):
        progress.follow(deployment.engine, run.id, lambda: events.pop(0)())
    assert caplog.messages[-1] == "Supervised training\n  judge is paused. Billing [/failed]."
