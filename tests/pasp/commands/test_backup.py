import json
import zipfile
from pathlib import Path

import pytest
import sqlalchemy as sa

from common.config import load_config
from common.errors import PaspError
from common.store import tables
from common.store.database import known_revisions, schema_revision
from common.store.model_files import ModelFiles, StoreAway
from common.store.versions import champion, head_of
from pasp.commands.setup import prepare_database
from pasp.local import connected, services_running
from pasp.local.processes import wait_until
from pasp.starter import starter_examples
from pasp.upkeep import backing_up
from pasp.upkeep.catalogue import NOT_BACKED_UP
from services.coordinator.pruning import KEPT_HEADS, prune_versions
from tests.upkeeping import contents, give_files, load_fixture, missing_rows, pasp, wipe


def lasting(engine):
    left_out = {*NOT_BACKED_UP, "audit_log"}
    return {name: rows for name, rows in contents(engine).items() if name not in left_out}


def model_files(home):
    return {p.relative_to(home): p.read_bytes() for p in home.glob("models/*/*")}


@pytest.fixture
def playing(deployment, configured):
    deployment.add_usual_rows()
    deployment.add("benign", text='benign 制表\t换行\n\\.\n反斜杠\\N"引号" 😀')
    deployment.begin_play()
    for _ in range(KEPT_HEADS + 1):
        deployment.publish()
    deployment.coordinator.tick()
    deployment.work()
    deployment.coordinator.tick()
    give_files(deployment.engine, deployment.config)
    return deployment


@pytest.fixture
def saved(playing, tmp_path):
    pasp("backup", tmp_path / "saved.zip")
    return tmp_path / "saved.zip"


@pytest.fixture
def move(engine, tmp_path, monkeypatch):
    def to_an_empty_home():
        wipe(engine)
        monkeypatch.setenv("PASP_HOME", str(tmp_path / "new"))
        return tmp_path / "new"

    return to_an_empty_home


def rewritten(path, member, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = change(members[member])
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            if content is not None:
                archive.writestr(name, content)


def test_a_backup_is_of_one_moment_though_play_and_pruning_go_on(
    playing, home, tmp_path, move, monkeypatch
):
    rows, files, dump = lasting(playing.engine), model_files(home), backing_up._dump
    assert rows["jobs"] and rows["experience"] and rows["attempts"]

    def dump_then_play(db, writer, table):
        if table.name == "arms":
            playing.work()
            playing.publish()
            prune_versions(playing.engine, ModelFiles(playing.config))
        return dump(db, writer, table)

    monkeypatch.setattr(backing_up, "_dump", dump_then_play)
    result = json.loads(pasp("backup", tmp_path, "--json"))
    assert lasting(playing.engine) != rows
    assert Path(result["file"]).stat().st_mode & 0o777 == 0o600
    new_home = move()
    pasp("restore", result["file"])
    assert (lasting(playing.engine), model_files(new_home)) == (rows, files)
    assert playing.rows(tables.audit_log)[-1].action == "restore"
    playing.configure()
    playing.finish()


def test_a_home_that_is_not_empty_is_refused(playing, saved):
    before = contents(playing.engine)
    with pytest.raises(PaspError, match="not empty"):
        pasp("restore", saved)
    assert contents(playing.engine) == before


def test_a_backup_replaces_no_file(saved):
    before = saved.read_bytes()
    with pytest.raises(PaspError, match="exists"):
        pasp("backup", saved)
    assert saved.read_bytes() == before


def test_a_damaged_or_newer_backup_is_refused_before_anything_changes(engine, saved, move):
    whole, new_home = saved.read_bytes(), move()
    with zipfile.ZipFile(saved) as archive:
        weights = next(name for name in archive.namelist() if name.startswith("models/"))

    def manifest_with(**changes):
        return "manifest.json", lambda old: json.dumps(json.loads(old) | changes)

    for fault, message in (
        (b"", "damaged"),
        (whole[: len(whole) // 2], "damaged"),
        (whole.replace(b"of version 1", b"of version 7"), "damaged"),
        (("tables/examples.copy", lambda old: old.replace(b"fraud", b"abuse")), "checksum"),
        ((weights, lambda _: None), "damaged"),
        (manifest_with(models={"..": {}}), "damaged"),
        (manifest_with(format=2, tables=None), "newer pasp"),
        (manifest_with(schema="9999"), "newer pasp"),
    ):
        saved.write_bytes(fault if isinstance(fault, bytes) else whole)
        if not isinstance(fault, bytes):
            rewritten(saved, *fault)
        for options in ([], ["--check"]):
            with pytest.raises(PaspError, match=message):
                pasp("restore", saved, *options)
    saved.write_bytes(whole)
    assert "Verified" in pasp("restore", saved, "--check")
    assert contents(engine) == {} and not new_home.exists()


def test_a_restore_that_fails_leaves_nothing_and_can_be_repeated(engine, saved, move, monkeypatch):
    rows, new_home, write = lasting(engine), move(), ModelFiles.write

    def fill_up(files, *arguments):
        if model_files(new_home):
            raise StoreAway("The disk is full.")
        return write(files, *arguments)

    with monkeypatch.context() as patch, pytest.raises(PaspError, match="full"):
        patch.setattr(ModelFiles, "write", fill_up)
        pasp("restore", saved)
    assert contents(engine) == {} and not model_files(new_home)
    pasp("restore", saved)
    assert lasting(engine) == rows


def test_a_damaged_version_fails_the_backup_unless_it_is_skipped(playing, home, tmp_path):
    (home / "models" / playing.champion.folder / "weights").write_text("rot")
    with pytest.raises(PaspError, match="--skip-damaged"):
        pasp("backup", tmp_path)
    assert not list(tmp_path.iterdir())
    result = json.loads(pasp("backup", tmp_path, "--skip-damaged", "--json"))
    assert result["models"] == len(playing.rows(tables.versions)) - 1


def test_an_older_schema_is_saved_as_it_is_and_migrated_when_restored(
    engine, configured, tmp_path, move
):
    load_fixture(engine, "0001")
    give_files(engine, load_config())
    stored = lasting(engine)
    pasp("backup", tmp_path / "old.zip")
    assert stored.pop("alembic_version") == lasting(engine)["alembic_version"]
    move()
    with connected():  # as any command would, this makes today's tables
        pass
    pasp("restore", tmp_path / "old.zip")
    assert missing_rows(stored, engine) == []
    with engine.connect() as db:
        assert schema_revision(db) == known_revisions()[-1]


def test_a_backup_in_mid_run_gives_the_same_verdicts_in_an_empty_home_and_plays_on(
    tmp_path, monkeypatch
):
    recipe = {"sft_epochs": 1, "groups_per_step": 16, "steps_per_version": 2}
    monkeypatch.setenv("PASP_LEARNER", json.dumps({"recipe": recipe}))
    monkeypatch.setenv(
        "PASP_COORDINATOR", json.dumps({"episodes_per_job": 8, "searches_in_flight": 1})
    )
    monkeypatch.setenv("PASP_RETENTION", json.dumps({"sweep_seconds": 0.2}))
    few = starter_examples()[::40]
    monkeypatch.setattr("pasp.starter.starter_examples", lambda: few)
    posts = tmp_path / "posts.jsonl"
    posts.write_text("".join(json.dumps({"text": r.text}) + "\n" for r in starter_examples()[::99]))

    def generation(engine):
        with engine.connect() as db:
            return champion(db) and head_of(db, champion(db).lineage_id).generation

    def play_until(wanted, engine, services):
        assert wait_until(lambda: services.check() or (generation(engine) or 0) >= wanted, 300)

    with connected() as (config, engine):
        with engine.begin() as db:
            prepare_database(db)
        with services_running(config, endless=True) as services:
            play_until(1, engine, services)
            pasp("backup", tmp_path / "saved.zip")
        verdicts = pasp("moderate", "--file", posts, "--json")

    monkeypatch.setenv("PASP_HOME", str(tmp_path / "new"))
    with connected(migrating=False) as (config, engine):
        pasp("restore", tmp_path / "saved.zip")
        assert pasp("moderate", "--file", posts, "--json") == verdicts
        with engine.connect() as db:
            assert db.scalar(sa.select(sa.func.count()).select_from(tables.attempts))
        restored = generation(engine)
        with services_running(config, endless=True) as services:
            play_until(restored + 3, engine, services)  # more than the saved experience gives
        with engine.connect() as db:
            assert db.scalar(sa.select(sa.func.count()).select_from(tables.lineages)) == 1
            assert not db.scalar(sa.select(sa.exists().where(tables.jobs.c.parked)))
