import pytest
import sqlalchemy as sa
from playwright.sync_api import expect

from common.store.fixes import find_fixes
from common.store.tables import fixes, reviews
from common.store.word_lists import add_phrases, remove_phrases

# With a comma inside, a denied phrase sends its text to review whatever the model knows.
DENIED, SPLIT = "周末爬山", "周末，爬山"
HOSTILE = f"<script>alert(1)</script>大家{SPLIT}去吗\u202e<img src=x onerror=alert(2)>"
PLAIN = f"天气不错，{SPLIT}看看风景"


@pytest.fixture
def queue(stack):
    """The API has sent two texts to review, the hostile one far more often."""
    with stack.engine.begin() as db:
        db.execute(sa.delete(reviews))
        add_phrases(db, "deny", [DENIED], "gambling")
    stack.until(lambda _: stack.moderate(DENIED)["scores"]["gambling"] == 1)
    verdicts = [stack.moderate(text) for text in [PLAIN, *[HOSTILE] * 12]]
    assert {verdict["action"] for verdict in verdicts} == {"review"}
    ours = reviews.c.text.in_([PLAIN, HOSTILE])
    stack.until(lambda db: db.scalar(sa.select(sa.func.sum(reviews.c.seen)).where(ours)) == 13)
    with stack.engine.begin() as db:
        db.execute(sa.delete(reviews).where(~ours))
        remove_phrases(db, [DENIED])


def press(page, key, notice):
    page.wait_for_load_state()
    page.keyboard.press(key)
    expect(page.locator("#notice")).to_contain_text(notice)


def test_two_reviewers_work_through_the_apis_texts_by_keyboard(stack, queue, browse):
    first, second = browse("reviewer", "/review"), browse("admin", "/review")
    expect(first.locator("#text")).to_contain_text("<script>alert(1)</script>")
    expect(first.locator("#text .unseen")).to_have_text("U+202E")
    expect(first.locator("#desk script, #desk img")).to_have_count(0)
    expect(first.locator("#seen")).to_have_text("12")
    expect(second.locator("#text")).to_have_text(PLAIN)
    expect(second.locator("#text mark", has_text=SPLIT)).to_be_visible()

    press(second, "s", "Skipped")
    press(first, "3", "Answered abuse")
    expect(first.locator("#text")).to_have_text(PLAIN)
    press(first, "u", "Undone")
    expect(first.locator("#text")).to_contain_text("<script>")
    second.wait_for_load_state()
    second.keyboard.press("s")  # with nothing on screen, it brings the skipped texts back
    expect(second.locator("#text")).to_have_text(PLAIN)
    press(second, "1", "Answered gambling")
    press(first, "0", "Answered benign")
    expect(first.locator(".empty")).to_contain_text("Nothing is waiting")

    with stack.engine.connect() as db:
        answers = set(db.execute(sa.select(reviews.c.text, reviews.c.reviewer, reviews.c.answer)))
        taught = [(fix.label, fix.state) for fix in find_fixes(db, fixes.c.text == HOSTILE)]
    assert answers == {(HOSTILE, "reviewer", "benign"), (PLAIN, "admin", "gambling")}
    assert taught == [("benign", "waiting"), ("abuse", "undone")]
