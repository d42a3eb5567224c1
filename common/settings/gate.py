"""Gate."""

from common.settings.section import Section


class GateConfig(Section, frozen=True):
    pass
