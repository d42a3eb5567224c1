"""Review."""

from common.settings.section import Section


class ReviewConfig(Section, frozen=True):
    pass
