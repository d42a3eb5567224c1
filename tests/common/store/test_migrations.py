"""What earlier releases stored, from the fixtures that `tests/fixtures/make_fixture.py` wrote."""

import json
import subprocess
import sys
import tarfile

import pytest
import sqlalchemy as sa
from alembic.script import ScriptDirectory

from common.domain.lineage import Phase
from common.store import tables
from common.store.database import (
    _MIGRATIONS,
    NewerSchema,
    known_revisions,
    migrate,
    schema_revision,
)
from common.store.experience import oldest_experience
from services.coordinator.report import build_report
from tests import scripted
from tests.fixtures.make_fixture import PASSING, reading_by
from tests.upkeeping import FIXTURES, contents, give_files, load_fixture, missing_rows, pasp

SCHEMAS = sorted(path.stem.removeprefix("schema_") for path in FIXTURES.glob("schema_*.jsonl"))


@pytest.mark.parametrize("schema", SCHEMAS)
def test_a_released_database_is_migrated_whole_and_plays_on(deployment, schema, monkeypatch):
    stored = load_fixture(deployment.engine, schema)
    assert set(stored) >= set(contents(deployment.engine)) - {"alembic_version", *PASSING}
    deployment.call(migrate)
    assert deployment.call(schema_revision) == known_revisions()[-1]
    assert missing_rows(stored, deployment.engine) == []

    assert deployment.champion.id == stored["decisions"][-1]["version_id"]
    assert deployment.call(build_report, stored["runs"][0]["id"])["after"]["macro_f1"] == 1
    assert len(deployment.call(oldest_experience, 1, 100, ())) == len(stored["experience"])
    labels = {row["text"]: row["label"] for row in stored["examples"]}
    monkeypatch.setattr(scripted, "_step", reading_by(labels))
    give_files(deployment.engine, deployment.config)
    deployment.work()
    assert not deployment.rows(tables.jobs)
    assert len(deployment.rows(tables.experience)) > len(stored["experience"])
    head = deployment.finish()
    assert deployment.run.phase is Phase.DONE
    assert deployment.rows(tables.decisions)[-1].version_id == head.id


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES.glob("export_*")))
def test_a_released_export_gives_the_verdicts_that_it_gave(tmp_path, name):
    with tarfile.open(FIXTURES / name) as packed:
        for member in filter(tarfile.TarInfo.isfile, packed):
            (tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / member.name).write_bytes(packed.extractfile(member).read())
    model, posts = tmp_path / "export", tmp_path / "posts.jsonl"
    now = pasp("moderate", "--model", model, "--file", posts, "--json").splitlines()
    then = (tmp_path / "verdicts.jsonl").read_text("utf-8").splitlines()
    assert len({str(json.loads(line)["scores"]) for line in then}) > 1
    for old, new in zip(map(json.loads, then), map(json.loads, now), strict=True):
        assert new["scores"] == pytest.approx(old["scores"], abs=2e-3)
        assert (new["model"], new["policy"]) == (old["model"], old["policy"])


def test_the_known_revisions_are_alembics_own():
    chain = [script.revision for script in ScriptDirectory(str(_MIGRATIONS)).walk_revisions()]
    assert tuple(reversed(chain)) == known_revisions()


@pytest.mark.parametrize(
    "command",
    [
        *("status", "setup", "versions", "pause", "up", "run", "eval", "doubts"),
        *("moderate 你好", "forget 你好", "backup HOME", "export HOME/new", "serve --port 0"),
    ],
)
def test_a_newer_schema_is_refused_and_left_alone(engine, configured, home, command):
    with engine.begin() as db:
        db.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    before = contents(engine)
    with pytest.raises(NewerSchema, match="Upgrade pasp"):
        pasp(*command.replace("HOME", str(home)).split())
    assert contents(engine) == before


def test_a_worker_refuses_a_newer_schema(engine, configured):
    with engine.begin() as db:
        db.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    command = [sys.executable, "-m", "pasp", "worker", "coordinator"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ended.returncode == 1
    assert "Upgrade pasp" in ended.stderr and "Traceback" not in ended.stderr
