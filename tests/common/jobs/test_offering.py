import pytest

from common.config import Config
from common.jobs.offering import searches_on_offer
from common.store.replicas import Replica, report_replica

ENDPOINT = {"url": "http://127.0.0.1:1/v1", "model": "never-called", "concurrency": 16}


@pytest.mark.parametrize(
    ("judges", "endpoint", "searches"),
    [
        (0, None, 5),
        (8, None, 40),
        (8, ENDPOINT, 5),
        (3, ENDPOINT | {"replica_concurrency": 4}, 15),
        (8, ENDPOINT | {"replica_concurrency": 4}, 20),
    ],
)
def test_work_grows_with_the_replicas_that_can_use_it(engine, judges, endpoint, searches):
    config = Config(judge={"endpoint": endpoint}, coordinator={"searches_in_flight": 5})
    with engine.begin() as db:
        for number in range(judges):
            report_replica(db, Replica(str(number), "judge", "host", number, "", 1, 0, True))
        assert searches_on_offer(db, config) == searches
