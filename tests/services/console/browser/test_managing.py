"""Health, and the pages under Versions and policy."""

import sqlalchemy as sa
from playwright.sync_api import expect

from common.store.locks import lock_releases
from common.store.model_files import ModelFiles
from common.store.policies import policy_in_force
from common.store.releases import promote
from common.store.tables import examples
from common.store.versions import champion, head_of

HOSTILE = "<script>alert(1)</script><img src=x onerror=alert(2)>\u202e反着写"


def expect_hostile_text_as_text(page, within):
    expect(page.locator(within)).to_contain_text("<script>alert(1)</script><img src=x")
    expect(page.locator(f"{within} .unseen")).to_have_text("U+202E")
    assert not page.locator("main img, main script").count()
    assert "\u202e" not in page.locator(within).inner_text()


def test_a_viewer_sees_the_loop_and_no_control(browse):
    page = browse("viewer")
    expect(page.locator("#strategies")).to_contain_text("FORM-")
    expect(page.locator("#holdup")).to_contain_text("paused")
    page.get_by_role("link", name="Versions and policy").click()
    for tab in ("Versions", "Thresholds", "Data", "Lists", "Audit log"):
        page.get_by_role("link", name=tab, exact=True).click()
        expect(page.locator("h1")).to_have_text(tab)
        page.wait_for_load_state()
        assert not page.locator("main form[method=post]").count()


def test_a_reviewer_who_sends_an_admins_form_is_refused(browse):
    page = browse("reviewer", "/versions")
    page.locator("header form").evaluate("form => { form.action = '/versions/stop-shadow' }")
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("#error")).to_contain_text("needs the admin role")


def test_a_rollback_reaches_the_api_and_the_audit_log(browse, stack, playing):
    def promote_head(db):
        lock_releases(db)  # or play could outrun the head, and retention delete it
        old = champion(db)
        head = head_of(db, old.lineage_id)
        if head.id > old.id and not head.restored_from:
            promote(db, ModelFiles(stack.config), "test", head.id, force=True)
            db.commit()
            return old, head

    old, head = stack.until(promote_head)
    stack.until(lambda _: stack.moderate("你好")["model"] == head.name)

    page = browse("admin", "/versions")
    page.get_by_role("button", name=f"Roll back to v{old.id}").click()
    expect(page.locator("#notice")).to_have_text(f"Rolled back to v{old.id}.")
    expect(page.locator(f"#v{head.id}")).to_contain_text("rolled back from")
    stack.until(lambda _: stack.moderate("你好")["model"] == old.name)
    page.get_by_role("link", name="Audit log").click()
    expect(page.locator("tr", has_text="Rolled back")).to_contain_text("admin")


def test_thresholds_are_previewed_before_they_reach_the_api(browse, stack):
    old = stack.until(policy_in_force)
    page = browse("admin", "/policy")
    page.get_by_label("Benign text reviewed or blocked").fill("4.5")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#effect-review")).to_contain_text("2.00% → 4.50%")
    assert stack.until(policy_in_force) == old

    page.get_by_role("button", name="Save").click()
    expect(page.locator("#notice")).to_contain_text("Saved")
    new = stack.until(policy_in_force)
    assert new.budgets.review == 0.045
    stack.until(lambda _: stack.moderate("你好")["policy"].startswith(new.version))


def test_a_file_is_previewed_as_text_and_then_imported_during_play(browse, stack, playing):
    def stored(db):
        return set(db.scalars(sa.select(examples.c.label).where(examples.c.dataset == "帖子.csv")))

    content = f"文本,标签\n{HOSTILE},垃圾\n周末一起去爬山吧,不违规\n".encode("gb18030")
    page = browse("admin", "/data")
    page.set_input_files(
        "[name=file]", {"name": "帖子.csv", "mimeType": "text/csv", "buffer": content}
    )
    page.locator("[name=split]").select_option("eval")
    page.get_by_role("button", name="Preview").click()
    page.locator("[name=meaning]").select_option("illicit_ad")
    expect(page.locator("#summary")).to_contain_text("New rows: 2.")
    expect_hostile_text_as_text(page, "#preview")
    assert stack.until(lambda db: not stored(db))

    page.get_by_role("button", name="Import").click()
    expect(page.locator("#datasets")).to_contain_text("帖子.csv")
    assert stack.until(stored) == {"illicit_ad", "benign"}


def test_a_denied_phrase_blocks_until_it_is_removed(browse, stack):
    page = browse("admin", "/lists")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#preview")).to_contain_text("There is no phrase")
    page.get_by_label("Phrases, one a line").fill(f"向日葵\n{HOSTILE}")
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Add", exact=True).click()
    expect_hostile_text_as_text(page, "#entries")
    stack.until(lambda _: stack.moderate("院子里的向日葵开了")["action"] == "block")

    page.locator("tr", has_text="向日葵").get_by_role("button", name="Remove").click()
    expect(page.locator("#notice")).to_have_text("Phrases removed: 1.")
    stack.until(lambda _: stack.moderate("院子里的向日葵开了")["action"] != "block")
