import pytest

from common.domain.example import Example
from common.domain.fix import FixState, Note
from common.settings.fixes import FixesConfig
from common.store.fix_waits import Wait
from common.store.fixes import existing_fix, submit_fix
from common.store.model_files import ModelFiles
from services.console.pages.fix import PAGE_SIZE
from services.console.wording import catalogue
from tests.fixing import MISSED, NO_FILES, Fixing


def test_a_reviewer_gives_a_fix_and_a_viewer_only_reads_it(reviewer, viewer, engine):
    form = {"text": "<script>alert(1)</script>\r\n来玩", "label": "gambling"}
    assert "No fixes yet" in viewer.get("/fix").text
    assert viewer.post("/fix", data=form).status_code == 403
    assert "The loop is not running" in reviewer.post("/fix", data=form).text
    with engine.connect() as db:
        assert existing_fix(db, 1).text == "<script>alert(1)</script>\n来玩"
    for page in (viewer.get("/fix"), viewer.get("/fix/1")):
        assert "&lt;script&gt;" in page.text and "<script>alert" not in page.text
    assert viewer.get(f"/fix/{10**30}").status_code == 404


def test_a_viewer_reads_live_text_only_once_it_is_approved(viewer, reviewer, engine):
    with engine.begin() as db:
        live = Example("私密的下注", "gambling", "私密的标题")
        submit_fix(db, FixesConfig(), live, "api", "api", approved=False)
    for path in ("/fix", "/fix/1"):
        assert "私密" not in viewer.get(path).text and "私密" in reviewer.get(path).text
    reviewer.post("/fix/1/approve")
    assert "私密的下注" in viewer.get("/fix/1").text


def test_a_refused_form_keeps_what_was_typed(reviewer):
    page = reviewer.post("/fix", data={"text": "来玩两把", "label": "spam"})
    assert page.status_code == 400 and "来玩两把" in page.text and "no enabled" in page.text


def test_feedback_is_approved_shipped_and_undone(deployment, viewer, reviewer, admin, monkeypatch):
    monkeypatch.setattr(ModelFiles, "local_copy", NO_FILES.local_copy)
    fixing = Fixing(deployment)
    first, fix = deployment.champion, fixing.give(approved=False, channel="api")
    assert viewer.post(f"/fix/{fix.id}/approve").status_code == 403
    reviewer.post(f"/fix/{fix.id}/approve")
    fixing.ship(fix, {MISSED: "fraud"})
    page = admin.get(f"/fix/{fix.id}").text
    assert "0 / 5" in page and "5 / 5" in page and f"v{first.id}, which never learnt it" in page
    assert reviewer.post(f"/fix/{fix.id}/undo").status_code == 403
    # As from a page that was shown before the fix shipped, and promised to leave the champion.
    assert admin.post(f"/fix/{fix.id}/undo", data={"back_to": ""}).status_code == 409
    assert fixing.now(fix).state is FixState.SHIPPED and deployment.champion.id != first.id
    assert f'name="back_to" value="{first.id}"' in page
    admin.post(f"/fix/{fix.id}/undo", data={"back_to": first.id})
    assert (fixing.now(fix).state, deployment.champion.id) == (FixState.UNDONE, first.id)


def test_older_fixes_are_on_the_next_page(reviewer):
    for number in range(PAGE_SIZE + 1):
        reviewer.post(
            "/fix", data={"text": f"第{number}条", "label": "fraud"}, follow_redirects=False
        )
    newest = reviewer.get("/fix").text
    assert "第0条" not in newest and "below=2" in newest
    assert "第0条" in reviewer.get("/fix?below=2").text


@pytest.mark.parametrize(("kind", "codes"), [("state", FixState), ("note", Note), ("wait", Wait)])
def test_every_code_has_its_words(kind, codes):
    assert {f"fix.{kind}_{code}" for code in codes} <= set(catalogue())
