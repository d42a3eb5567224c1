import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

from common.errors import PaspError
from common.store.audit import recent_changes
from common.store.tables import console_users
from pasp.cli import app
from services.console.accounts import password_matches

pytestmark = pytest.mark.usefixtures("configured")


def users(*arguments, password="a long password"):
    given = f"{password}\n"
    return CliRunner().invoke(app, ["users", *arguments], given, catch_exceptions=False).stdout


def test_a_user_is_added_changed_and_removed_and_each_step_is_audited(engine):
    users("add", "审核1")
    assert users("list") == "审核1\tviewer\n"
    users("role", "审核1", "admin")
    users("password", "审核1", password="另一个足够长的测试口令")
    assert users("list") == "审核1\tadmin\n"
    with engine.connect() as db:
        assert db.scalar(sa.select(console_users.c.password_hash)).startswith("$argon2id$")
        assert password_matches(db, "审核1", "另一个足够长的测试口令")
        assert not password_matches(db, "审核1", "a long password")
    users("remove", "审核1")
    with engine.connect() as db:
        actions = [change.action for change in recent_changes(db, 9)]
    assert not users("list") and actions == [
        "user.remove",
        "user.password",
        "user.role",
        "user.add",
    ]


def test_a_bad_name_or_password_is_refused():
    users("add", "owner")
    refusals = [
        (["add", "Owner"], "a long password", "exists"),
        (["add", "cli:root"], "a long password", "A name is"),
        (["add", "gate"], "a long password", "A name is"),
        (["add", "other"], "", "10 to 256"),
        (["remove", "other"], "", "no user"),
    ]
    for arguments, password, cause in refusals:
        with pytest.raises(PaspError, match=cause):
            users(*arguments, password=password)
    assert users("list") == "owner\tviewer\n"
