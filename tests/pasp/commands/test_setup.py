import dataclasses

import sqlalchemy as sa

from common.config import load_config
from common.store.policies import current_policy, set_policy
from common.store.tables import examples
from pasp.commands.setup import prepare_database, secrets


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_preparing_again_keeps_the_users_policy_and_adds_no_rows(engine):
    count = sa.select(sa.func.count()).select_from(examples)
    with engine.begin() as db:
        prepare_database(db)
        rows = db.scalar(count)
        default = current_policy(db)
        own = dataclasses.replace(default, name="own")
        set_policy(db, own)
        prepare_database(db)
        assert current_policy(db) == own != default
        assert db.scalar(count) == rows > 0


def test_generated_secrets_configure_pasp(tmp_path, monkeypatch):
    secrets(tmp_path)
    monkeypatch.setenv("PASP_SECRETS_DIR", str(tmp_path))
    config, files = load_config(), contents(tmp_path)
    assert (
        sa.make_url(config.database_url.get_secret_value()).password == files["postgres_password"]
    )
    assert sa.make_url(config.broker_url.get_secret_value()).password == files["redis_password"]
    assert files["redis_password"] in files["redis.conf"]
    assert len(config.api_key.get_secret_value()) >= 32


def test_only_missing_secrets_are_generated(tmp_path):
    secrets(tmp_path)
    before = contents(tmp_path)
    for name in ("pasp_api_key", "pasp_database_url"):
        (tmp_path / name).unlink()
    secrets(tmp_path)
    assert [name for name, text in contents(tmp_path).items() if text != before[name]] == [
        "pasp_api_key"
    ]


def test_a_new_folder_of_secrets_is_closed_to_other_users(tmp_path):
    secrets(tmp_path / "new")
    assert (tmp_path / "new").stat().st_mode & 0o077 == 0
