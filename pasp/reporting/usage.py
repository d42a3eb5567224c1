"""One role's use of language models, in a line."""

from typing import Any


def describe_usage(role: str, usage: dict[str, Any]) -> str:
    outcomes = ", ".join(f"{count:,} {name}" for name, count in usage["outcomes"].items())
    tokens = f"{usage['input_tokens']:,} tokens in, {usage['output_tokens']:,} out"
    cost = f", cost {usage['cost']:,.4f}" if usage["cost"] else ""
    return f"{role}: {outcomes}; {tokens}{cost}"
