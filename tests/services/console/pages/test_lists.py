import re
from html import unescape

from common.domain.word_lists import WordLists
from common.store.word_lists import add_phrases, load_lists


def lists(engine):
    with engine.connect() as db:
        return load_lists(db)


def test_typed_and_uploaded_phrases_are_previewed_and_then_listed(admin, engine, changes):
    with engine.begin() as db:
        add_phrases(db, "allow", ["返水"], None)
    form = {"category": "gambling", "phrases": "返水\r\n\r\n！！"}
    files = {"file": ("words.txt", "真人荷官\n赌\n".encode("utf-16"))}
    preview = admin.post("/lists/preview", data=form, files=files).text
    for shown in ("New phrases: 3.", "other list too: 1.", "innocent text: 1.", "only punctuation"):
        assert shown in preview
    assert admin.post("/lists", data=form, files=files).status_code == 409
    assert not lists(engine).deny

    form["previewed"] = re.search(r'name="previewed" value="(\w+)"', preview)[1]
    assert "真人荷官" in admin.post("/lists", data=form, files=files).text
    assert lists(engine).deny == dict.fromkeys(["返水", "真人荷官", "赌"], "gambling")
    assert changes() == [("admin", "lists.deny")]


def test_an_entry_leaves_only_its_own_list(admin, engine):
    phrase = '100%41 "中"\n奖'
    with engine.begin() as db:
        add_phrases(db, "allow", [phrase], None)
        add_phrases(db, "deny", [phrase], "fraud")
    sent = re.search(r'name="phrase" value="([^"]+)"', admin.get("/lists").text)[1]
    admin.post("/lists/remove", data={"kind": "deny", "phrase": sent})
    assert lists(engine) == WordLists(allow=(phrase,))


def test_a_long_list_is_paged_and_searched_literally(viewer, engine):
    with engine.begin() as db:
        add_phrases(db, "deny", ["5%", *(f"词{n:02}" for n in range(60))], "fraud")
    first = viewer.get("/lists").text
    second = viewer.get(unescape(re.search(r'href="([^"]+after=[^"]+)"', first)[1])).text
    assert sorted(re.findall(r">词(\d\d)<", first + second)) == [f"{n:02}" for n in range(60)]
    found = viewer.get("/lists", params={"search": "%"}).text
    assert ">5%<" in found and ">词" not in found
