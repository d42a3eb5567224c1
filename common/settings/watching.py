"""Watching."""

from common.settings.section import Section


class WatchingConfig(Section, frozen=True):
    pass
