"""The library of disguises, which rule and language-model attackers share."""

from dataclasses import dataclass
from importlib.resources import files

import yaml


@dataclass(frozen=True, slots=True)
class Strategy:
    """`name` and `instruction` are in Chinese, for a language model; `summary` is for reports."""

    id: str
    name: str
    summary: str
    instruction: str


def _load() -> dict[str, Strategy]:
    text = (files("common") / "strategy_library.yaml").read_text(encoding="utf-8")
    return {id_: Strategy(id_, **fields) for id_, fields in yaml.safe_load(text).items()}


STRATEGIES: dict[str, Strategy] = _load()
