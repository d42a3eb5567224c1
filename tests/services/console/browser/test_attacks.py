from playwright.sync_api import expect

from tests.episodes import add_episode

HOSTILE = "独角兽<script>alert(1)</script>\u202e返利"


def test_a_reviewer_finds_a_hostile_episode_and_marks_the_judge_in_place(browse, stack):
    with stack.engine.begin() as db:
        add_episode(db, HOSTILE, (f"{HOSTILE}！", "FORM-002", "escaped"), version_id=10**9)
    page = browse("reviewer", "/attacks")
    expect(page.locator(".episode")).not_to_have_count(0)
    page.fill("[name=text]", "独角兽<script>")
    page.fill("[name=version]", str(10**9))
    page.select_option("[name=outcome]", "escaped")
    page.press("[name=text]", "Enter")
    expect(page.locator(".episode")).to_have_count(1)
    expect(page.locator(".rewrite")).to_have_text(HOSTILE.replace("\u202e", "U+202E") + "！")

    searched, wrong = page.url, page.get_by_role("button", name="Judge is wrong")
    wrong.click()
    expect(wrong).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#agreement strong").first).to_have_text("0%")
    page.keyboard.press("Enter")
    expect(page.locator("#agreement")).to_contain_text("Nobody has marked")
    assert page.url == searched

    page.get_by_role("link", name="Fix it").click()
    expect(page.locator("textarea[name=text]")).to_have_value(f"{HOSTILE}！")
