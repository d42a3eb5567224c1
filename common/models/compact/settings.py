"""The compact defender's section of the configuration."""

from common.settings.section import Section


class CompactSettings(Section, frozen=True):
    pinyin_view: bool = True
    """Off, it weighs no sounds."""
    image_view: bool = True
    """Off, it sees neither glyphs nor layout."""


ALL_VIEWS = CompactSettings()
