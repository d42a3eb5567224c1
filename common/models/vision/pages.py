"""The image view, padded to a size that the model's image processor leaves as it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any, Protocol

from PIL import Image

from common.errors import PaspError
from common.views.image import MAX_SIDE_PX, image_view


class Layout(Protocol):
    """How a family of models takes images."""

    cell_px: int

    def padded_size(self, width: int, height: int) -> tuple[int, int]: ...

    def placeholder(self, page: Image.Image, image_token: str) -> str:
        """What the chat template's single image token expands to."""

    def pixels(self, page: Image.Image) -> dict[str, Any]:
        """The arguments of the model's `get_image_features`."""


def pages_of(text: str, layout: Layout) -> list[Image.Image]:
    """Blank pages are left out."""
    pages = []
    for page in image_view(text, layout.cell_px):
        if any(not text[offset].isspace() for row in page.offsets for offset in row):
            pages.append(_padded(page.image, layout))
    return pages


def shrunk_page_of(text: str, layout: Layout) -> list[Image.Image]:
    """The whole text on one page, however small that makes its glyphs."""
    parts = [page.image for page in image_view(text, layout.cell_px)]
    whole = Image.new("RGB", (max(p.width for p in parts), sum(p.height for p in parts)), "white")
    for index, part in enumerate(parts):
        whole.paste(part, (0, index * parts[0].height))
    whole.thumbnail((MAX_SIDE_PX, MAX_SIDE_PX), Image.Resampling.LANCZOS)
    return [_padded(whole, layout)]


def _padded(image: Image.Image, layout: Layout) -> Image.Image:
    width, height = (ceil(side / layout.cell_px) * layout.cell_px for side in image.size)
    padded = Image.new("RGB", layout.padded_size(width, height), "white")
    padded.paste(image)
    return padded


@dataclass
class GridLayout:
    """Qwen and GLM: an image of any shape, with one glyph to a visual token."""

    processor: Any

    def __post_init__(self) -> None:
        self.cell_px: int = self.processor.patch_size * self.processor.merge_size

    def padded_size(self, width: int, height: int) -> tuple[int, int]:
        # `shortest_edge` is an area, and anything smaller would be enlarged.
        least_cells = ceil(self.processor.size["shortest_edge"] / self.cell_px**2)
        columns, rows = width // self.cell_px, height // self.cell_px
        while columns * rows < least_cells:
            columns, rows = (columns + 1, rows) if columns < rows else (columns, rows + 1)
        return columns * self.cell_px, rows * self.cell_px

    def placeholder(self, page: Image.Image, image_token: str) -> str:
        return image_token * (page.width * page.height // self.cell_px**2)

    def grid(self, page: Image.Image) -> list[int]:
        """Frames, rows and columns of patches."""
        patch_px = self.processor.patch_size
        return [1, page.height // patch_px, page.width // patch_px]

    def pixels(self, page: Image.Image) -> dict[str, Any]:
        inputs = self.processor(images=[page], return_tensors="pt")
        _require_unscaled(inputs["image_grid_thw"][0].tolist(), self.grid(page))
        return dict(inputs)


@dataclass
class TileLayout:
    """SmolVLM and Idefics3: one square tile a page."""

    processor: Any
    config: Any

    def __post_init__(self) -> None:
        vision = self.config.vision_config
        token_px = vision.patch_size * self.config.scale_factor
        self._tile_px: int = vision.image_size
        self._tokens: int = (self._tile_px // token_px) ** 2
        # A glyph for each of SmolVLM's 64 px tokens would spread a window over five tiles.
        self.cell_px: int = token_px // 2 if token_px >= 56 else token_px

    def padded_size(self, width: int, height: int) -> tuple[int, int]:
        return max(width, self._tile_px), max(height, self._tile_px)

    def placeholder(self, page: Image.Image, image_token: str) -> str:
        fence = "<fake_token_around_image>"
        return f"{fence}<global-img>{image_token * self._tokens}{fence}"

    def pixels(self, page: Image.Image) -> dict[str, Any]:
        pixels = self.processor(
            images=[[page]], do_resize=False, do_image_splitting=False, return_tensors="pt"
        )["pixel_values"]
        _require_unscaled(pixels.shape[-2:], (page.height, page.width))
        return {"pixel_values": pixels}


def _require_unscaled(found: Sequence[int], expected: Sequence[int]) -> None:
    if list(found) != list(expected):
        raise PaspError(
            f"The image processor rescaled a page from {list(expected)} to {list(found)}, which "
            "blurs glyphs. Restore the size limits in the model's preprocessor_config.json."
        )
