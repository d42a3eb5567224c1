"""The image view: the unfolded text on a grid that keeps its line breaks."""

from collections.abc import Iterator
from dataclasses import dataclass

from PIL import Image

from common.views.characters import is_invisible
from common.views.glyphs import CELL_PX, drawn_as, glyph

MAX_SIDE_PX = 448


@dataclass(frozen=True, slots=True)
class Page:
    """`offsets[row][column]` is a cell's offset in the text; `missing` counts boxes drawn."""

    image: Image.Image
    offsets: list[list[int]]
    missing: int


def image_view(text: str, cell_px: int = CELL_PX) -> Iterator[Page]:
    """As many pages as the text needs, since shrinking it would make glyphs illegible."""
    side = MAX_SIDE_PX // cell_px
    rows = _rows(text, side)
    for top in range(0, len(rows), side):
        yield _page(text, rows[top : top + side], cell_px)


def _rows(text: str, width: int) -> list[list[int]]:
    rows: list[list[int]] = []
    start = 0
    for line in text.splitlines(keepends=True):
        end = start + len(line.splitlines()[0])
        cells = [offset for offset in range(start, end) if not is_invisible(text[offset])]
        rows.extend(cells[left : left + width] for left in range(0, max(len(cells), 1), width))
        start += len(line)
    return rows or [[]]


def _page(text: str, rows: list[list[int]], cell_px: int) -> Page:
    columns = max(1, *map(len, rows))
    image = Image.new("RGB", (columns * cell_px, len(rows) * cell_px), "white")
    missing = 0
    for row, offsets in enumerate(rows):
        for column, offset in enumerate(offsets):
            if not text[offset].isspace():
                image.paste(glyph(text[offset], cell_px), (column * cell_px, row * cell_px))
                missing += drawn_as(text[offset]) is None
    return Page(image, rows, missing)
