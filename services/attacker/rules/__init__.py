"""An attacker that needs no model: it disguises text by rule."""

from services.attacker.rules.rewriter import RuleRewriter

__all__ = ["RuleRewriter"]
