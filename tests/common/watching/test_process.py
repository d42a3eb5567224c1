import json
import socket

import pytest

from common import metrics
from common.config import Config
from common.errors import PaspError
from common.liveness import beat
from common.store.database import open_database
from common.store.replicas import present_replicas
from common.watching.process import watched
from pasp.local.processes import wait_until
from tests.watching import get, samples


def test_a_process_serves_its_metrics_on_loopback_and_is_listed_while_it_runs(engine):
    def listed():
        with engine.connect() as db:
            return present_replicas(db)

    beat()
    with watched("judge", Config(), engine) as address:
        assert address.startswith("127.0.0.1:")
        assert wait_until(lambda: get(address, "/readyz")[0] == 200, 60)
        with pytest.raises(KeyError), metrics.watching_job("judge.example"):
            raise KeyError
        own = samples(get(address, "/metrics")[1])
        assert own["pasp_jobs_total"]["failed", "judge.example"] == own["pasp_ready"][()] == 1
        assert samples(get(address, "/deployment")[1])["pasp_replicas"]["judge",] == 1
        assert json.loads(get(address, "/targets")[1]) == [
            {"targets": [address], "labels": {"service": "judge"}}
        ]
        assert get(address, "/../secrets")[0] == 404
    assert wait_until(lambda: not listed(), 10)


def test_without_postgres_it_is_alive_and_unready_and_invents_no_figures():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        engine = open_database(f"postgresql://pasp@127.0.0.1:{closed.getsockname()[1]}/pasp")
        with watched("judge", Config(), engine) as address:
            paths = ("/livez", "/metrics", "/readyz", "/deployment")
            assert [get(address, path)[0] for path in paths] == [200, 200, 503, 503]


def test_a_replica_whose_port_is_taken_takes_another():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with watched("api", Config(watching={"port": port}), None) as address:
            assert address != f"127.0.0.1:{port}"
            assert get(address, "/livez")[0] == 200


def test_an_impossible_host_is_refused_with_the_settings_name():
    config = Config(watching={"host": "no\0host"})
    with pytest.raises(PaspError, match=r"watching\.host"), watched("api", config, None):
        pass
