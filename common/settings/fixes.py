"""Fixes."""

from common.settings.section import Section


class FixesConfig(Section, frozen=True):
    pass
