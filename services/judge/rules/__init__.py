"""A judge that needs no model: it works from the two texts alone."""

from services.judge.rules.judge import RuleJudge

__all__ = ["RuleJudge"]
