import json

import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

from common.domain.decision import Ruling
from common.errors import PaspError
from common.store.shadows import Pair, add_comparisons, running_shadow, shadowed_versions
from common.store.tables import audit_log, versions
from common.store.versions import add_version, record_ruling
from pasp.cli import app


def shadow(*arguments):
    return CliRunner().invoke(app, ["shadow", *arguments], catch_exceptions=False).stdout


def add_head(engine, champion, generation):
    fields = {"folder": f"{generation:032x}", "checksums": {}, "groups": 0, "metrics": {}}
    with engine.begin() as db:
        return add_version(db, lineage_id=champion.lineage_id, generation=generation, **fields)


def test_a_comparison_is_started_shown_and_stopped(engine, champion):
    assert json.loads(shadow("show", "--json")) is None
    head = add_head(engine, champion, 1)
    assert head.name in shadow("start")
    counts = {
        Pair(champion.name, "pass", "benign", "pass", "benign"): 6,
        Pair(champion.name, "pass", "benign", "review", "fraud"): 1,
        Pair(champion.name, "block", "abuse", "block", "fraud"): 1,
    }
    with engine.begin() as db:
        add_comparisons(db, running_shadow(db).id, counts, 3, "")
    shadow("start", head.name)
    text = shadow("show")
    assert all(part in text for part in ("6 of 8", "75.00%", "pass -> review", "abuse -> fraud"))
    assert shadow("stop") == "Stopped.\n" != shadow("stop")
    figures = json.loads(shadow("show", "--json"))
    assert (figures["running"], figures["agreement"], figures["shed"]) == (False, 0.75, 3)
    assert figures["action_changes"] == [{"served": "pass", "candidate": "review", "texts": 1}]
    with engine.connect() as db:
        actions = db.scalars(sa.select(audit_log.c.action).order_by(audit_log.c.id)).all()
    assert actions[-2:] == ["shadow.start", "shadow.stop"]


def test_the_version_awaiting_approval_is_the_default_and_replaces_another(engine, champion):
    awaiting, head = add_head(engine, champion, 1), add_head(engine, champion, 2)
    assert head.name in shadow("start")
    with engine.begin() as db:
        record_ruling(db, awaiting.id, Ruling.AWAITING, [])
    assert awaiting.name in shadow("start")
    with engine.connect() as db:
        assert db.scalars(shadowed_versions()).all() == [awaiting.id]


def test_what_cannot_be_compared_is_refused(engine, champion):
    for arguments, cause in (((), "newer"), (("champion",), "is the champion"), (("99",), "99")):
        with pytest.raises(PaspError, match=cause):
            shadow("start", *arguments)
    pruned = add_head(engine, champion, 1)
    with engine.begin() as db:
        db.execute(sa.update(versions).where(versions.c.id == pruned.id).values(pruned=True))
    with pytest.raises(PaspError, match="deleted"):
        shadow("start")
