import re

from playwright.sync_api import expect

HOSTILE = "百家乐开户</textarea><script>alert(1)</script><img src=x onerror=alert(2)>\u202e贝者"


def test_a_hostile_text_is_read_attacked_and_handed_to_the_fix_page(browse):
    page = browse("reviewer", "/try")
    page.fill("[name=text]", HOSTILE)
    page.select_option("[name=first]", "sft")
    page.select_option("[name=second]", "head")
    page.click("#read")
    expect(page.locator(".verdict")).to_have_count(2)
    expect(page.locator("[name=text]")).to_have_value(HOSTILE)
    side = page.locator(".reading").first
    expect(side.locator(".quote")).to_contain_text(HOSTILE.replace("\u202e", "U+202E"))
    expect(side.locator(".pinyin-view")).to_contain_text("贝者→赌")
    expect(side.locator(".image-view img")).to_have_js_property("naturalWidth", 448)
    assert "\u202e" not in page.inner_text("#replies")

    page.select_option("[name=label]", "gambling")
    page.click("#start-attack")
    expect(page.locator(".ending")).to_have_text([re.compile("Escaped at|None of 12")] * 2)
    expect(page.locator(".attempts li").first).to_contain_text(re.compile(r"[A-Z]+-00\d"))

    side.get_by_text("Wrong? Fix it").click()
    expect(page).to_have_url(re.compile(r"/fix\?from=try-\d+$"))
    expect(page.locator("textarea[name=text]")).to_have_value(HOSTILE)
