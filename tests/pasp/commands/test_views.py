from PIL import Image
from typer.testing import CliRunner

from common.models.compact import tables
from pasp.cli import app


def test_views_shows_the_text_and_its_pinyin_and_writes_every_page(tmp_path):
    text = "銀.行" * 100 + "贝者"
    shown = CliRunner().invoke(app, ["views", text, "--image", str(tmp_path / "v.png")])
    assert "银.行赌\n" in shown.stdout and "hang du\n" in shown.stdout
    assert "银.行银.行" in shown.stdout and "yin hang yin hang" in shown.stdout
    sizes = {path.name: Image.open(path).size for path in tmp_path.iterdir()}
    assert sizes == {"v.png": (448, 448), "v-2.png": (448, 84)}


def test_a_vision_defender_is_shown_the_text_as_written(monkeypatch):
    monkeypatch.setenv("PASP_DEFENDER", '{"kind": "vision"}')
    assert "text:   銀.行贝者" in CliRunner().invoke(app, ["views", "銀.行贝者"]).stdout


def test_views_needs_no_download_to_put_a_split_character_right(monkeypatch, tmp_path):
    monkeypatch.setattr(tables, "tables_path", lambda: tmp_path / "absent")
    monkeypatch.delattr(tables, "_build")
    assert "text:   赌" in CliRunner().invoke(app, ["views", "贝者"]).stdout
