from urllib.parse import quote

from playwright.sync_api import expect

from tests.episodes import add_episode

HOSTILE = "独角兽<script>alert(1)</script>\u202e返利"


def test_a_reviewer_finds_a_hostile_episode_and_marks_the_judge_in_place(browse, stack):
    with stack.engine.begin() as db:
        add_episode(db, HOSTILE, (f"{HOSTILE}！", "FORM-002", "escaped"))
    page = browse("reviewer", "/attacks")
    expect(page.locator(".episode")).not_to_have_count(0)
    page.fill("[name=text]", "独角兽<script>")
    page.select_option("[name=outcome]", "escaped")
    page.press("[name=text]", "Enter")
    expect(page.locator(".episode")).to_have_count(1)
    expect(page.locator(".rewrite")).to_have_text(HOSTILE.replace("\u202e", "U+202E") + "！")
    expect(page.locator(".rewrite mark")).to_have_text("独角兽<script>")
    expect(page.locator("#reach")).to_contain_text("from the newest episode to the oldest")

    page.wait_for_load_state()  # before its script has run, a mark would leave the page
    searched, wrong = page.url, page.get_by_role("button", name="Judge is wrong")
    wrong.click()
    expect(wrong).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#agreement strong").first).to_have_text("0%")
    page.keyboard.press("Enter")
    expect(page.locator("#agreement")).to_contain_text("Nobody has marked")
    assert page.url == searched

    page.get_by_role("link", name="Fix it").click()
    expect(page.locator("textarea[name=text]")).to_have_value(f"{HOSTILE}！")
    logs = [log.read_text("utf-8", "replace") for log in stack.home.rglob("*.log")]
    assert any("The console is at" in log for log in logs)
    assert not any(term in log for log in logs for term in ("独角兽", quote("独角兽"), "/attacks?"))


def test_a_search_that_stops_early_goes_on_by_itself(browse, stack):
    with stack.engine.begin() as db:
        added = [add_episode(db, "九尾狐", ("九.尾.狐", "FORM-002", "held")) for _ in range(2)]
    page = browse("viewer", "/attacks")

    def stop_early(route):
        """The real page of an absent text, with the link of a search that ran out of time."""
        absent = route.fetch(url=f"{stack.console_url}/attacks?version={10**9}")
        link = '<a id="older" href="/attacks?text=九尾狐"></a></main>'
        route.fulfill(response=absent, body=absent.text().replace("</main>", link))

    page.route("**/attacks?label=fraud", stop_early)
    page.goto("/attacks?label=fraud")
    expect(page.locator(".episode h2")).to_have_text([f"#{one.id}" for one in reversed(added)])
    expect(page.locator(".empty, #older")).to_have_count(0)
