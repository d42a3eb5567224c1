"""The compact defender's section of the configuration."""

from pydantic import BaseModel


class CompactSettings(BaseModel, frozen=True, extra="forbid"):
    # Off, it weighs no sounds.
    pinyin_view: bool = True
    # Off, it sees neither glyphs nor layout.
    image_view: bool = True


ALL_VIEWS = CompactSettings()
