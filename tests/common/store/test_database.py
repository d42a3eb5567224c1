import pytest
import sqlalchemy as sa

from common.errors import PaspError
from common.store.database import migrate
from common.store.tables import metadata

CATALOGUE = (
    "SELECT table_name, column_name, ordinal_position, udt_name, is_nullable, column_default, "
    "identity_generation FROM information_schema.columns WHERE table_schema = 'public'",
    "SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint "
    "WHERE connamespace = 'public'::regnamespace",
    "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'",
    "SELECT sequencename, data_type, start_value, increment_by FROM pg_sequences",
)


def schema(db):
    rows = {tuple(row) for query in CATALOGUE for row in db.execute(sa.text(query))}
    return {row for row in rows if "alembic_version" not in row[0]}


def test_the_migrations_give_the_schema_of_tables_py(engine):
    with engine.begin() as db:
        migrated = schema(db)
        db.execute(sa.text("DROP SCHEMA public CASCADE; CREATE SCHEMA public"))
        assert schema(db) == set()
        metadata.create_all(db)
        assert migrated == schema(db)


def test_a_database_from_a_newer_pasp_is_refused(engine):
    with engine.begin() as db:
        db.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
        with pytest.raises(PaspError, match="Upgrade pasp"):
            migrate(db)
