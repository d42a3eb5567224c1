"""Retention."""

from common.settings.section import Section


class RetentionConfig(Section, frozen=True):
    pass
