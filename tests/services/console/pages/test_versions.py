import pytest

from common.domain.decision import Ruling
from common.store import versions
from common.store.shadows import Pair, add_comparisons, running_shadow
from tests.services.console.gates import gate


@pytest.fixture
def gated(engine, champion):
    def add(ruling):
        with engine.begin() as db:
            return gate(db, champion, ruling).id

    return add


def serving(engine):
    with engine.connect() as db:
        return versions.champion(db).id


def test_a_viewer_reads_the_gates_reasons_in_either_language_and_gets_no_buttons(viewer, gated):
    gated(Ruling.AWAITING)
    page = viewer.get("/versions").text
    assert "Better than the champion" in page and 'action="/versions' not in page
    assert "优于" in viewer.get("/language/zh?next=/versions").text


def test_an_admin_approves_a_version_and_rolls_it_back(admin, engine, champion, gated, changes):
    head = gated(Ruling.AWAITING)
    assert f"v{head} is now the champion" in admin.post(f"/versions/{head}/promote").text
    assert serving(engine) == head and "is now the champion" not in admin.get("/versions").text
    assert "rolled back from" in admin.post(f"/versions/{champion.id}/rollback").text
    assert serving(engine) == champion.id
    assert changes() == [("admin", "promote"), ("admin", "rollback")]


def test_a_refused_version_serves_only_if_forced(admin, engine, champion, gated):
    head = gated(Ruling.REFUSED)
    assert admin.post(f"/versions/{head}/promote").status_code == 400
    assert serving(engine) == champion.id
    admin.post(f"/versions/{head}/promote", data={"force": True})
    assert serving(engine) == head


def test_pins_and_pauses_can_be_set_and_lifted(admin, champion, changes):
    assert "Unpin" in admin.post(f"/versions/{champion.id}/pin", data={"pinned": True}).text
    admin.post(f"/versions/{champion.id}/pin", data={"pinned": False})
    assert "admin paused self-play" in admin.post("/versions/play", data={"paused": True}).text
    admin.post("/versions/play", data={"paused": False})
    assert [action for _, action in changes()] == ["pin", "unpin", "pause", "resume"]


def test_a_shadow_is_started_shown_and_stopped(admin, engine, champion, gated):
    assert "No live text" in admin.post(f"/versions/{gated(Ruling.HELD)}/shadow").text
    same = Pair(champion.name, "pass", "benign", "pass", "benign")
    with engine.begin() as db:
        counts = {same: 3, same._replace(action="block", label="fraud"): 1}
        add_comparisons(db, running_shadow(db).id, counts, 0, "")
    page = admin.post("/versions/stop-shadow").text
    assert "75.0%" in page and "pass → block · 1" in page and "Stop comparing" not in page
