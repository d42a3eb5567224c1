import re
from html import unescape

from typer.testing import CliRunner

from common.store.audit import record_change
from pasp.cli import app


def test_it_shows_what_commands_changed_but_not_their_phrases(viewer, tmp_path, monkeypatch):
    monkeypatch.setenv("USER", "operator")

    def pasp(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout

    (tmp_path / "p.yaml").write_text(pasp("policy", "show").replace("0.02", "0.05"), "utf-8")
    pasp("policy", "apply", tmp_path / "p.yaml")
    pasp("lists", "deny", "真人荷官", "--category", "博彩")
    pasp("lists", "allow", "公园")
    pasp("lists", "remove", "公园")
    page = viewer.get("/audit").text
    actions = ["Removed phrases", "Allowed phrases", "Denied phrases", "Changed the policy"]
    assert re.findall("<strong>(.*?)</strong>", page) == actions
    assert page.count("cli:operator") == 4 and "真人荷官" not in page


def test_it_is_paged_and_filtered_and_shows_any_detail_as_text(viewer, engine):
    with engine.begin() as db:
        record_change(db, "<i>", "unworded", files=["<b>.csv"], nested={"a": 1}, nothing=None)
        for _ in range(50):
            record_change(db, "admin", "pause")
    first = viewer.get("/audit").text
    older = viewer.get(unescape(re.search(r'href="([^"]+before=\d+)"', first)[1])).text
    for page in (older, viewer.get("/audit?action=unworded").text):
        assert "&lt;b&gt;.csv" in page and "&lt;i&gt;" in page and "<strong>Paused" not in page
    assert '<option value="unworded"' in first and ".csv" not in first


def test_details_are_worded_as_on_their_own_pages(viewer, engine):
    with engine.begin() as db:
        record_change(db, "me", "judge.mark", episode_id=7, number=2, judged_rightly=False)
        record_change(db, "me", "user.add", user="admin", role="reviewer")
        record_change(db, "me", "forget", texts=1, deleted={"examples": 2})
    page = viewer.get("/language/zh?next=/audit").text
    assert all(word in page for word in ("裁判判错", ">审核员<", ">admin<", ">examples 2<"))
    assert "episode_id" not in page
