from copy import deepcopy

import pytest

from common.errors import PaspError
from common.models.vision.pages import GridLayout, pages_of
from common.views.glyphs import glyph


@pytest.mark.parametrize(("name", "cell_px"), [("qwen3_5", 32), ("glm4v", 28)])
@pytest.mark.parametrize("text", ["百", "百" * 15, "百\n" * 13, "百" * 196])
def test_one_glyph_is_one_visual_token_and_no_page_is_rescaled(name, cell_px, text, frontend_for):
    frontend = frontend_for(name)
    prompt = frontend.prompter.prompt(text, brief=True)
    (page,) = prompt.pages
    assert page.crop((0, 0, cell_px, cell_px)).tobytes() == glyph("百", cell_px).tobytes()
    rows, columns = page.height // cell_px, page.width // cell_px
    assert frontend.layout.pixels(page)["image_grid_thw"].tolist() == [[1, 2 * rows, 2 * columns]]
    assert prompt.ids.count(frontend.vocabulary.image_id) == rows * columns


def test_a_smolvlm_page_is_one_tile(frontend_for):
    frontend = frontend_for("smolvlm")
    prompt = frontend.prompter.prompt("百" * 196, brief=True)
    (page,) = prompt.pages
    assert frontend.layout.pixels(page)["pixel_values"].shape == (1, 1, 3, 512, 512)
    assert prompt.ids.count(frontend.vocabulary.image_id) == 64


def test_a_long_window_takes_several_pages_but_no_blank_one(frontend_for):
    layout = frontend_for().layout
    assert len(pages_of("百" * 200, layout)) == 2
    assert len(pages_of("百" + "\n" * 100 + "家", layout)) == 2


def test_a_processor_that_rescales_is_an_error(frontend_for):
    processor = deepcopy(frontend_for().layout.processor)
    processor.size.longest_edge = 100_000
    layout = GridLayout(processor)
    with pytest.raises(PaspError, match="rescaled"):
        layout.pixels(pages_of("百" * 196, layout)[0])
