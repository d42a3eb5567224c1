from PIL import Image
from typer.testing import CliRunner

from pasp.cli import app


def test_views_shows_the_text_and_its_pinyin_and_writes_every_page(tmp_path):
    shown = CliRunner().invoke(app, ["views", "銀.行" * 100, "--image", str(tmp_path / "v.png")])
    assert "银.行银.行" in shown.stdout and "yin hang yin hang" in shown.stdout
    sizes = {path.name: Image.open(path).size for path in tmp_path.iterdir()}
    assert sizes == {"v.png": (448, 448), "v-2.png": (448, 84)}
