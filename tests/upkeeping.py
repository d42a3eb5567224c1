"""What the tests of retention, backups, erasure and migrations share."""

import json
from pathlib import Path

import sqlalchemy as sa
from typer.testing import CliRunner

from common.store.database import migrate
from common.store.model_files import ModelFiles
from common.store.scratch import scratch_folder
from common.store.tables import versions
from pasp.cli import app

FIXTURES = Path(__file__).with_name("fixtures")


def pasp(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def contents(engine):
    """Every row of every table that the database has."""
    with engine.connect() as db:
        return {
            name: db.scalars(sa.text(f"SELECT to_jsonb(t) FROM {name} AS t ORDER BY 1")).all()
            for name in sa.inspect(db).get_table_names()
        }


def tables_holding(engine, text):
    """In a column of any type: as it is, as UTF-8 bytes, or escaped as in JSON."""
    forms = {text, json.dumps(text)[1:-1]}
    # The dumps below are JSON themselves, in which bytes are hexadecimal.
    forms = {json.dumps(f, ensure_ascii=False)[1:-1] for f in forms} | {
        f.encode().hex() for f in forms
    }
    dumps = {name: json.dumps(rows, ensure_ascii=False) for name, rows in contents(engine).items()}
    return {name for name, dump in dumps.items() if any(form in dump for form in forms)}


def write_folder(config, **files):
    with scratch_folder() as folder:
        for name, content in files.items():
            (folder / name).write_text(content)
        return ModelFiles(config).write(folder)


def give_files(engine, config):
    """The scripted learner's versions have none."""
    with engine.begin() as db:
        for key in db.scalars(sa.select(versions.c.id).where(versions.c.checksums == {})).all():
            folder, checksums = write_folder(config, weights=f"of version {key}")
            own = sa.update(versions).where(versions.c.id == key)
            db.execute(own.values(folder=folder, checksums=checksums))


def wipe(engine):
    with engine.begin() as db:
        db.execute(sa.text("DROP SCHEMA public CASCADE; CREATE SCHEMA public"))
    engine.dispose()  # its connections have prepared statements


def load_fixture(engine, schema):
    """Replaces the database with a stored one. Gives its rows by table."""
    wipe(engine)
    lines = (FIXTURES / f"schema_{schema}.jsonl").read_text("utf-8").splitlines()
    stored = {}
    with engine.begin() as db:
        migrate(db, schema)
        for line in map(json.loads, lines):
            if name := line.get("table"):
                stored.setdefault(name, []).append(line["row"])
            else:
                db.execute(sa.text("SELECT setval(:sequence, :value)"), line)
        for name, rows in stored.items():
            given = f"jsonb_populate_recordset(NULL::{name}, CAST(:rows AS jsonb))"
            adding = sa.text(f"INSERT INTO {name} SELECT * FROM {given}")
            db.execute(adding, {"rows": json.dumps(rows)})
    return stored


def missing_rows(stored, engine):
    """Those that are no longer there with every value that they had. Columns may be added."""
    now = contents(engine)
    return [
        (name, row)
        for name, rows in stored.items()
        for row in rows
        if not any(row.items() <= own.items() for own in now[name])
    ]
