from playwright.sync_api import expect


def test_a_stranger_signs_in_in_chinese_switches_language_and_signs_out(browse, password):
    page = browse(None, "/attacks", language=None)
    expect(page.locator("h1")).to_have_text("登录")
    page.get_by_label("用户名").fill("viewer")
    page.get_by_label("密码").fill("not the password")
    page.keyboard.press("Enter")
    expect(page.locator("#error")).to_have_text("用户名或密码不正确。")

    page.get_by_label("密码").fill(password)
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("攻击记录")
    assert "pasp_session" not in page.evaluate("document.cookie")

    page.get_by_role("link", name="English").click()
    expect(page.locator("h1")).to_have_text("Attacks")
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("Sign in")
    page.goto("/attacks")
    expect(page.locator("h1")).to_have_text("Sign in")


def test_a_page_that_refreshes_itself_asks_to_sign_in_once_the_session_has_ended(browse):
    page = browse("viewer", "/review")
    expect(page.locator("#desk[data-refresh]")).to_be_visible()
    page.context.clear_cookies(name="pasp_session")
    expect(page.locator("h1")).to_have_text("Sign in")
