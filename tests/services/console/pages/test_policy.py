import re
import shutil

import pytest

from common.decision.calibration import read_calibration
from common.domain.policy import Budgets
from common.store.policies import policy_in_force


def budgets(engine):
    with engine.connect() as db:
        return policy_in_force(db).budgets


def test_a_preview_shows_the_champions_new_threshold_and_saves_nothing(
    viewer, engine, champion, small_model
):
    calibration = read_calibration(small_model)
    threshold = calibration.threshold(0.2)
    page = viewer.get("/policy?review=20&block=0.1").text
    assert f"<strong>{threshold:.2f}</strong>" in page
    assert f"<strong>{calibration.recall(threshold):.1%}</strong>" in page
    assert 'method="post" action="/policy"' not in page and budgets(engine) == Budgets()


def previewed(client, review, block):
    """The form that the preview's Save button sends."""
    page = client.get("/policy", params={"review": review, "block": block}).text
    return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page))


def test_a_preview_from_before_another_admins_change_is_not_saved(admin, client_as, engine):
    stale, other = previewed(admin, 5, 0.1), client_as("admin", "other")
    other.post("/policy", data=previewed(other, 2, 0.05))
    assert "Not saved" in admin.post("/policy", data=stale).text
    assert budgets(engine) == Budgets(0.02, 0.0005)


def test_saving_changes_the_budgets_and_is_audited(admin, engine, changes):
    admin.post("/policy", data=previewed(admin, 3.3, 0.07))
    assert budgets(engine) == Budgets(0.033, 0.0007)
    assert changes() == [("admin", "policy.change")] and "2% → 3.3%" in admin.get("/audit").text


@pytest.mark.parametrize(("review", "block"), [(1, 2), (60, 1), (2, 0), ("nan", 1), ("inf", 1)])
def test_budgets_that_make_no_sense_are_refused(admin, engine, review, block):
    given = {"review": review, "block": block, "seen": "any"}
    for reply in (admin.get("/policy", params=given), admin.post("/policy", data=given)):
        assert reply.status_code == 400 and "Budgets must be" in reply.text
    assert budgets(engine) == Budgets()


def test_the_page_still_shows_when_the_champions_files_are_gone(viewer, champion, home):
    shutil.rmtree(home / "models")
    reply = viewer.get("/policy")
    assert reply.is_success and "PASP_MODELS_URL" in reply.text and "gambling" in reply.text
