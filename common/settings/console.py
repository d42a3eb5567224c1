"""Console."""

from common.settings.section import Section


class ConsoleConfig(Section, frozen=True):
    pass
