import os
import signal
import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import redis
import sqlalchemy as sa

from common.errors import PaspError
from common.store.database import open_database
from common.store.tables import list_entries
from pasp.local import connected, process_ids, servers
from pasp.local.logs import log_path


def add_entry(engine, phrase):
    with engine.begin() as db:
        db.execute(sa.insert(list_entries).values(kind="allow", phrase=phrase))


def entries(engine):
    with engine.connect() as db:
        return list(db.scalars(sa.select(list_entries.c.phrase)))


def test_configured_urls_replace_the_embedded_servers(home, monkeypatch, database_url, broker_url):
    monkeypatch.setenv("PASP_DATABASE_URL", database_url)
    monkeypatch.setenv("PASP_BROKER_URL", broker_url)
    with connected() as (config, engine):
        assert entries(engine) == []
        assert config.broker_url.get_secret_value() == broker_url
    assert list(home.iterdir()) == []


def test_one_configured_url_replaces_only_its_own_server(monkeypatch, database_url):
    monkeypatch.setenv("PASP_DATABASE_URL", database_url)
    with connected() as (config, _):
        assert list(process_ids()) == ["redis"]
        assert redis.Redis.from_url(config.broker_url.get_secret_value()).ping()


def test_rows_outlive_the_servers_in_an_odd_home_inside_a_closed_folder(tmp_path, monkeypatch):
    tmp_path.chmod(0o700)
    monkeypatch.setenv("PASP_HOME", str(tmp_path / "我的 '家' $1 [a]"))
    with connected() as (_, engine):
        add_entry(engine, "银行")
    assert process_ids() == {}
    with connected() as (_, engine):
        assert entries(engine) == ["银行"]
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o700


def test_the_servers_are_private_and_log_no_text(home):
    with connected() as (config, engine):
        passwords = [path.read_text() for path in home.glob("secrets/*_password")]
        assert len(set(passwords)) == 2
        assert not any(path.stat().st_mode & 0o077 for path in home.glob("secrets/*"))
        for server in map(psutil.Process, process_ids().values()):
            assert server.uids().real != 0
            assert not any(password in " ".join(server.cmdline()) for password in passwords)
            listening = [c for c in server.net_connections() if c.status == psutil.CONN_LISTEN]
            assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}

        with pytest.raises(sa.exc.OperationalError, match="password"):
            open_database(engine.url.set(password="wrong").render_as_string(False)).connect()
        broker_address = config.broker_url.get_secret_value().split("@")[1]
        with pytest.raises(redis.AuthenticationError):
            redis.Redis.from_url(f"redis://{broker_address}").ping()

        add_entry(engine, "confidential")
        with pytest.raises(sa.exc.IntegrityError):
            add_entry(engine, "confidential")
    assert "duplicate key" in log_path("postgres").read_text()
    assert "confidential" not in log_path("postgres").read_text()


def test_the_servers_stay_until_the_last_command_leaves(launch):
    first = launch("hold")
    pids = process_ids()
    with connected() as (_, engine):
        first.terminate()
        first.wait()
        assert entries(engine) == []
        assert process_ids() == pids
    assert process_ids() == {}


def test_commands_that_come_and_go_at_once_all_succeed(home):
    def visit(number):
        with connected() as (_, engine):
            add_entry(engine, str(number))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(visit, range(6)))
    assert process_ids() == {}
    with connected() as (_, engine):
        assert sorted(entries(engine)) == list("012345")


def test_the_servers_of_a_killed_command_are_adopted_and_then_stopped(launch):
    killed = launch("hold")
    pids = process_ids()
    killed.kill()
    killed.wait()
    with connected():
        assert process_ids() == pids
    assert process_ids() == {}


def test_committed_rows_survive_when_everything_is_killed(launch):
    killed = launch("hold")
    with connected() as (_, engine):
        add_entry(engine, "银行")
    for pid in (killed.pid, *process_ids().values()):
        os.kill(pid, signal.SIGKILL)
    with connected() as (_, engine):
        assert entries(engine) == ["银行"]


def test_a_port_taken_between_two_commands_is_given_up():
    with connected() as (_, engine):
        port = engine.url.port
    with socket.create_server(("127.0.0.1", port)), connected() as (_, engine):
        assert engine.url.port != port
        assert entries(engine) == []


def test_a_damaged_database_is_reported_with_its_log_and_leaves_nothing_running(home):
    (home / "postgres").mkdir(mode=0o700)
    with pytest.raises(PaspError, match=r"(?s)postgres did not start.*postgresql\.conf"):
        connected().__enter__()
    assert process_ids() == {}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root runs the servers as another user")
def test_programs_that_the_servers_user_cannot_reach_are_reported(tmp_path, monkeypatch):
    (tmp_path / "bin").symlink_to(servers.programs_dir())
    monkeypatch.setattr(servers, "programs_dir", lambda: tmp_path / "bin")
    with pytest.raises(PaspError, match="set PASP_CACHE"):
        connected().__enter__()
