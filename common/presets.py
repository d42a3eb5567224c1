"""Defaults that depend on other settings. Whatever is set outright wins over them."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

from pydantic import BaseModel

Settings = Mapping[str, Any]

# A text takes a vision-language defender about a second in its own process, and thousands of
# times less for the compact one. A large job would be stale before the learner reached its end.
VISION: Settings = {
    "coordinator": {
        "episodes_per_job": 2,
        "searches_in_flight": 2,
        "evaluated_per_label": 50,
        "attacked_per_category": 10,
        "gate_minutes": 120,
    }
}
# `searches_in_flight` is left open, to grow with the attacker's and the judge's endpoints.
VISION_ON_VLLM: Settings = {
    "coordinator": {"episodes_per_job": 4, "evaluated_per_label": 1000, "gate_minutes": 120}
}

# Switches off what pasp adds to the published method.
PAPER: Settings = {
    "attacker": {
        "arm_decay": 1.0,
        "max_combinations": 2**22,  # more than 22 strategies can form
        "member_credit": False,
        "hardest_failures": 0,
    },
    "defender": {
        "kind": "vision",
        "vision": {"windows": False, "rules_first": False, "brief_share": 0.0},
    },
    "judge": {"blind_readability": False},
    "learner": {"std_floor": 0.0},
    "coordinator": {
        "plain_share": 0.0,
        "attacked_per_category": 100,
        "evaluated_per_label": 20_000,
    },
}


def with_presets(given: Settings) -> Settings:
    settings = _overlaid(PAPER if given.get("preset") == "paper" else {}, given)
    if _lookup(settings, "defender", "kind") != "vision":
        return settings
    served = _lookup(settings, "defender", "vllm", "urls")
    return _overlaid(VISION_ON_VLLM if served else VISION, settings)


def _section(value: Any) -> Any:
    return value.model_dump(exclude_unset=True) if isinstance(value, BaseModel) else value


def _lookup(settings: Settings, *path: str) -> Any:
    def child(parent: Any, key: str) -> Any:
        return section.get(key) if isinstance(section := _section(parent), Mapping) else None

    return reduce(child, path, settings)


def _overlaid(defaults: Any, given: Any) -> Any:
    if not (isinstance(defaults, Mapping) and isinstance(section := _section(given), Mapping)):
        return given
    return {**defaults, **{key: _overlaid(defaults.get(key), own) for key, own in section.items()}}
