"""Services that share Postgres, Redis and a real S3 server, and no folder."""

import socket

import pytest
import s3fs
import sqlalchemy as sa

from benchmarks.faulting.ledger import BALANCED_SETTINGS, open_ledger
from benchmarks.homes import store_rows, variables_for
from benchmarks.replicas import fleet_of
from common.config import Config, load_config
from common.domain.lineage import Version
from common.domain.services import PLAYERS, SERVICES
from common.errors import PaspError
from common.store.model_files import DamagedVersion, ModelFiles, StoreAway
from pasp.local import services_running
from services.coordinator.orphans import remove_orphans
from services.coordinator.planning import start_run
from tests.ledger import check_ledger
from tests.seaweed import BUCKET, SECRET, aws_variables, seaweed
from tests.upkeeping import give_files, pasp, wipe, write_folder

SETTINGS = BALANCED_SETTINGS | {
    "models_url": f"s3://{BUCKET}/run",
    "starter_rows": "false",
    "jobs": {"lease_seconds": 3, "resend_seconds": 1, "max_claims": 20},
    "attacker": BALANCED_SETTINGS["attacker"] | {"train_attempts": 2, "eval_attempts": 2},
    "learner": {"recipe": {"sft_epochs": 1, "groups_per_step": 32, "steps_per_version": 4}},
    "coordinator": {"endless": False, "episodes_per_job": 8, "searches_in_flight": 2}
    | {"evaluated_per_label": 4, "attacked_per_category": 2},
}


@pytest.fixture(scope="module")
def _server(tmp_path_factory):
    with seaweed(tmp_path_factory.mktemp("seaweed"), pytest.MonkeyPatch) as variables:
        yield variables


@pytest.fixture
def setting(monkeypatch):
    def use(variables):
        s3fs.S3FileSystem.clear_instance_cache()
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    yield use
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.fixture
def s3(_server, setting):
    setting(_server)


@pytest.fixture
def weights(tmp_path):
    (folder := tmp_path / "weights").mkdir()
    (folder / "model").write_bytes(b"numbers")
    return folder


def test_a_run_ends_whole_while_replicas_join_and_leave_and_the_leaders_die(
    s3, setting, configured, engine, home
):
    def ask(query):
        with engine.begin() as db:
            return db.scalar(sa.text(query))

    def see_a_new_version():
        newest = ask("SELECT coalesce(max(id), 1) FROM versions")
        fleet.insist("a version", lambda: ask(f"SELECT max(id) > {newest} FROM versions"))

    setting(variables_for(SETTINGS))
    config = load_config()
    store_rows(engine, None, every=20)
    with engine.begin() as db:
        open_ledger(db)
        start_run(db, config, 60, endless=False)
    with fleet_of(config) as fleet:
        for service in SERVICES:
            fleet.add(service)
        see_a_new_version()
        first = list(fleet.replicas)
        for service in SERVICES:
            fleet.add(service)
        fleet.insist("the newcomers", lambda: all(replica.ready for replica in fleet.replicas))
        leaving = [replica for replica in first if replica.service in PLAYERS]
        fleet.drain(leaving)
        for leader in set(first) - set(leaving):
            leader.held_down = True
            leader.kill()
        see_a_new_version()
        ask("UPDATE runs SET played_seconds = 3600 RETURNING id")
        fleet.insist("the end", lambda: ask("SELECT phase IN ('done', 'failed') FROM runs"))

    assert ask("SELECT phase || note FROM runs") == "done"
    assert [replica.process.returncode for replica in leaving] == [0, 0, 0]
    assert not any(replica.crashes for replica in fleet.ever)
    assert not list(home.rglob("models"))
    assert (
        ask("SELECT folder FROM versions WHERE generation = 0") in ModelFiles(config).folder_ages()
    )
    with engine.connect() as db:
        check_ledger(db, config.attacker.train_attempts)


@pytest.mark.parametrize("url", [f"s3://{BUCKET}/files/", None])
def test_versions_are_written_listed_checked_and_removed(url, s3, weights):
    files = ModelFiles(Config(models_url=url))
    assert files.folder_ages() == {}
    version = Version(1, 1, 0, *files.write(weights), 0, {}, False)
    files.write(weights, "somebody-elses")
    assert files.folder_ages() == {version.folder: pytest.approx(0, abs=600)}
    with files.local_copy(version) as copy:
        assert (copy / "model").read_bytes() == b"numbers"
    (weights / "model").write_bytes(b"Numbers")
    files.write(weights, version.folder)
    with pytest.raises(DamagedVersion, match=version.folder), files.local_copy(version):
        pass
    files.remove(version.folder)
    with pytest.raises(DamagedVersion, match="missing"), files.local_copy(version):
        pass
    assert files.folder_ages() == {} and files.read("somebody-elses", "model") == b"numbers"


def test_orphans_go_and_a_backup_is_restored_into_another_folder_of_the_bucket(
    s3, setting, deployment, configured, tmp_path
):
    setting({"PASP_MODELS_URL": f"s3://{BUCKET}/old"})
    deployment.add_usual_rows()
    deployment.begin_play()
    config = load_config()
    give_files(deployment.engine, config)
    write_folder(config, weights="abandoned")
    remove_orphans(deployment.engine, ModelFiles(config), -1)
    assert set(ModelFiles(config).folder_ages()) == {deployment.champion.folder}
    pasp("backup", tmp_path / "saved.zip")
    wipe(deployment.engine)
    setting({"PASP_MODELS_URL": f"s3://{BUCKET}/new"})
    pasp("restore", tmp_path / "saved.zip")
    assert ModelFiles(load_config()).read(deployment.champion.folder, "weights") == b"of version 1"


def test_a_wrong_key_is_no_damage_and_stops_the_stack_from_starting(s3, setting, weights):
    config = Config(models_url=f"s3://{BUCKET}/keys")
    version = Version(1, 1, 0, *ModelFiles(config).write(weights), 0, {}, False)
    setting({"AWS_SECRET_ACCESS_KEY": f"not-{SECRET}"})
    with pytest.raises(StoreAway, match="AWS_SECRET_ACCESS_KEY") as refusal:
        ModelFiles(config).fetch(version, weights)
    assert SECRET not in str(refusal.value)
    with pytest.raises(StoreAway, match="Cannot write"), services_running(config, endless=True):
        pass


def test_a_server_that_is_down_is_named_as_such(setting, weights, tmp_path, monkeypatch):
    monkeypatch.setattr(s3fs.S3FileSystem, "retries", 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        setting(aws_variables(f"http://127.0.0.1:{closed.getsockname()[1]}", tmp_path))
        with pytest.raises(StoreAway, match=r"Could not connect.*AWS_ENDPOINT_URL"):
            ModelFiles(Config(models_url="s3://models")).write(weights)


@pytest.mark.parametrize("url", ["s3://", "s4://models"])
def test_an_unusable_url_is_refused_with_the_right_form(url):
    with pytest.raises(PaspError, match="s3://bucket/folder"):
        ModelFiles(Config(models_url=url))
