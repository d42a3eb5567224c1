import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.views.characters import is_invisible
from common.views.glyphs import CELL_PX, _text_font, glyph
from common.views.image import MAX_SIDE_PX, image_view


def pixels(text):
    (page,) = image_view(text)
    return np.asarray(page.image).astype(int)


def test_the_grid_keeps_line_breaks_and_spaces_but_not_invisible_characters():
    (page,) = image_view("一 二\r\n\n三\u200b四")
    assert page.offsets == [[0, 1, 2], [], [6, 8]]
    assert page.image.size == (3 * CELL_PX, 3 * CELL_PX)
    inked = np.asarray(page.image).reshape(3, CELL_PX, 3, -1).min(axis=(1, 3)) < 128
    assert inked.tolist() == [[True, False, True], [False] * 3, [True, True, False]]


@pytest.mark.parametrize(("written", "plain"), [("樂", "乐"), ("①", "1"), ("🈷", "月")])
def test_the_image_shows_the_text_unfolded(written, plain):
    assert not np.array_equal(pixels(written), pixels(plain))


def test_an_emoji_is_drawn_in_colour_and_fills_its_cell():
    drawn = pixels("🐔")
    assert np.ptp(drawn, axis=2).max() > 100
    assert (drawn.min(axis=2) < 250).mean() > 0.3


def test_digits_come_from_the_text_font_although_the_emoji_font_has_them():
    drawn = pixels("8")
    assert drawn.min() == 0 and np.ptp(drawn, axis=2).max() == 0


def test_the_font_is_simplified_chinese_at_regular_weight():
    assert _text_font(CELL_PX).getname()[0].endswith("SC")
    assert (pixels("国") < 64).mean() > 0.2  # Thin has almost no black pixel


def test_a_glyph_that_no_font_has_is_drawn_in_its_plain_form_or_counted():
    assert np.array_equal(pixels("𝓥"), pixels("v"))
    (page,) = image_view("𝓥\U00030001好\ue000")
    assert page.missing == 2
    assert np.array_equal(pixels("\ue000"), pixels("□"))


def test_glyphs_are_drawn_once():
    assert glyph("好") is glyph("好")


@pytest.mark.parametrize(("cell_px", "cells"), [(28, 256), (32, 196)])
def test_a_long_text_takes_more_pages_instead_of_smaller_glyphs(cell_px, cells):
    pages = list(image_view("好" * (2 * cells + 1), cell_px))
    assert [page.image.size for page in pages] == [(MAX_SIDE_PX,) * 2] * 2 + [(cell_px,) * 2]


def test_an_empty_text_is_one_blank_cell():
    assert pixels("").shape == (CELL_PX, CELL_PX, 3) and pixels("").min() == 255


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.text(st.characters() | st.sampled_from("好\n\r\u200b\x1c\u2028 🐔"), max_size=300))
def test_every_visible_character_has_one_cell_in_order(text):
    cells = [at for page in image_view(text) for row in page.offsets for at in row]
    shown = [at for at, c in enumerate(text) if not is_invisible(c) and c.splitlines() == [c]]
    assert cells == shown
