import re

import pytest
import sqlalchemy as sa

from common.store.tables import examples

POSTS = "文本,标签\n今天去公园散步,不违规\n<script>alert(1)</script>在线发牌,赌\n,不违规\n"
MAPPED = {"spelling": "赌", "meaning": "gambling"}


@pytest.fixture(autouse=True)
def _small_uploads(home, monkeypatch):
    monkeypatch.setenv("PASP_CONSOLE__MAX_UPLOAD_BYTES", str(2**21))


def send(client, path, text=POSTS, name="帖子.csv", **fields):
    return client.post(path, files={"file": (name, text.encode("gb18030"))}, data=fields)


def stamp_in(preview):
    return re.search(r'name="previewed" value="(\w+)"', preview.text)[1]


def stored(engine):
    with engine.connect() as db:
        return set(db.execute(sa.select(examples.c.label, examples.c.dataset)))


def test_a_file_is_previewed_with_its_labels_mapped_and_only_then_stored(admin, engine, changes):
    unmapped = send(admin, "/data/preview").text
    assert "Choose a category" in unmapped and "previewed" not in unmapped
    preview = send(admin, "/data/preview", **MAPPED)
    for shown in ("New rows: 2.", "&lt;script&gt;", "left out 1 rows", "replace the demo"):
        assert shown in preview.text
    assert not stored(engine) and not changes()

    page = send(admin, "/data", name="../帖子.csv", previewed=stamp_in(preview), **MAPPED).text
    assert "Rows imported: 2." in page and changes() == [("admin", "import")]
    assert stored(engine) == {("benign", "帖子.csv"), ("gambling", "帖子.csv")}


def test_what_differs_from_the_preview_is_not_stored(admin, engine):
    fields = MAPPED | {"previewed": stamp_in(send(admin, "/data/preview", **MAPPED))}
    assert send(admin, "/data", POSTS + "再来一条,不违规\n", **fields).status_code == 409
    for changed in ({"relabel": "on"}, {"meaning": "benign"}, {"name": "帖子.tsv"}):
        assert send(admin, "/data", **fields | changed).status_code == 409
    assert not stored(engine)


def test_a_bad_file_is_refused_under_its_own_name(admin):
    reply = send(admin, "/data/preview", "文本,标签\n没有标签,\n")
    assert reply.status_code == 400 and "Not done: 帖子.csv, line 2" in reply.text
    assert "Choose a file" in admin.post("/data/preview").text


def test_an_upload_may_be_larger_than_a_form_but_not_without_limit(admin):
    row = "字" * 1000 + ",赌\n"
    assert send(admin, "/data/preview", POSTS + row * 700).status_code == 200
    assert "may have 2 MiB" in send(admin, "/data/preview", POSTS + row * 1100).text
    assert send(admin, "/data/preview", POSTS + row * 1600).status_code == 413
