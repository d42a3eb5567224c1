from playwright.sync_api import expect

POSTS = ["桂花糕今晚补货，老客带新客的来", "阁楼的风筝到了，懂行的来挑", "后山竹林喝茶，三缺一"]
HOSTILE = "<script>alert(1)</script>\u202e"


def test_a_missed_post_goes_from_the_form_to_the_served_champion(browse, stack, playing):
    # The model is weak, and a post that it flags already would show nothing.
    texts = [post + HOSTILE for post in POSTS]
    text = next(text for text in texts if stack.moderate(text)["label"] != "gambling")
    page = browse("reviewer", "/fix")
    page.get_by_label("The post that was missed").fill(text)
    page.get_by_label("Right label").select_option("gambling")
    page.get_by_role("button", name="Fix it").click()
    expect(page.locator(".quote")).to_contain_text("<script>alert(1)</script>")

    expect(page.locator("#fix[data-state=shipped], #fix[data-state=failed]")).to_be_visible()
    assert page.locator("#fix").get_attribute("data-state") == "shipped", page.inner_text("#fix")
    before, after = page.locator("#verdict td").all_inner_texts()
    assert "gambling" not in before and "gambling" in after
    stack.until(lambda _: stack.moderate(text)["label"] == "gambling")
