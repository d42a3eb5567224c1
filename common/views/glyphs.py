"""Draws one character in one cell, from the first font that has it."""

from functools import cache, lru_cache

from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw, ImageFont

from common.assets import fonts_dir
from common.views.characters import is_emoji
from common.views.text import fold

# Change it whenever pixels change: models record the renderer that they were trained with.
RENDERER = "noto-2.004/1"
CELL_PX = 28

_TEXT_FONT = "NotoSansCJKsc-VF.ttf"
_EMOJI_FONT = "NotoColorEmoji.ttf"
_EMOJI_PX = 109  # the bitmap font loads at no other size
_EMOJI_CANVAS_PX = 136
_MISSING = "□"


@cache
def _coverage(font_file: str) -> frozenset[str]:
    with TTFont(fonts_dir() / font_file, lazy=True) as font:
        return frozenset(map(chr, font.getBestCmap()))


def drawable_characters() -> frozenset[str]:
    return _coverage(_TEXT_FONT) | _coverage(_EMOJI_FONT)


def drawn_as(char: str) -> str | None:
    """The character itself, else its plain form, if a font has one of them."""
    for candidate in (char, fold(char)):
        if candidate in _coverage(_TEXT_FONT) or candidate in _coverage(_EMOJI_FONT):
            return candidate
    return None


@lru_cache(maxsize=2**13)
def glyph(char: str, cell_px: int = CELL_PX) -> Image.Image:
    """Black on white. The image is shared, so callers must not change it."""
    char = drawn_as(char) or _MISSING
    if char in _coverage(_EMOJI_FONT) and (is_emoji(char) or char not in _coverage(_TEXT_FONT)):
        canvas = _draw(char, _emoji_font(), _EMOJI_CANVAS_PX)
        return canvas.resize((cell_px, cell_px), Image.Resampling.LANCZOS)
    return _draw(char, _text_font(cell_px), cell_px)


def _draw(char: str, font: ImageFont.FreeTypeFont, side_px: int) -> Image.Image:
    cell = Image.new("RGB", (side_px, side_px), "white")
    centre = (side_px / 2, side_px / 2)
    ImageDraw.Draw(cell).text(centre, char, "black", font, anchor="mm", embedded_color=True)
    return cell


@cache
def _text_font(cell_px: int) -> ImageFont.FreeTypeFont:
    font = _load(_TEXT_FONT, cell_px - 2)
    font.set_variation_by_axes([400])  # the default weight is Thin
    return font


@cache
def _emoji_font() -> ImageFont.FreeTypeFont:
    return _load(_EMOJI_FONT, _EMOJI_PX)


def _load(font_file: str, size_px: int) -> ImageFont.FreeTypeFont:
    # The basic layout gives the same pixels whether or not Raqm is installed.
    return ImageFont.truetype(
        fonts_dir() / font_file, size_px, layout_engine=ImageFont.Layout.BASIC
    )
