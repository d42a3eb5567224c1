"""The experiment's variants: each is the one loop under a few other settings."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

from common.config import Config
from common.errors import PaspError

Settings = dict[str, Any]


@dataclass(frozen=True)
class Model:
    """A way to train. Those with the same `views` start from the same SFT version."""

    views: bool
    method: str = "self_play"
    plays: bool = True
    held_out: tuple[str, ...] = ()

    @property
    def start(self) -> "Model":
        return Model(self.views, plays=False) if self.plays else self

    def settings(self, given: Settings, config: Config) -> Settings:
        views = f"defender.{config.defender.kind}"
        changes = {f"{views}.pinyin_view": self.views, f"{views}.image_view": self.views}
        changes_to_loop = {"learner.method": self.method, "attacker.held_out": self.held_out}
        return changed(given, changes | changes_to_loop | _seen_attackers(given, config))


@dataclass(frozen=True)
class Variant:
    """`baseline` is text-only SFT under the same attack."""

    title: str
    model: Model
    baseline: str = "sft"
    attack: Mapping[str, Any] = field(default_factory=dict)
    unseen_attackers: bool = False

    def settings(self, given: Settings, config: Config) -> Settings:
        attackers = _unseen_attackers(given, config) if self.unseen_attackers else {}
        return changed(self.model.settings(given, config), {**self.attack, **attackers})

    def obstacle(self, config: Config) -> str | None:
        """Why it cannot be run under this configuration."""
        if self.model.method == "base" and config.defender.kind == "compact":
            return "the compact defender has no pretrained model to ask"
        if self.unseen_attackers and not _evaluation_only(config):
            return 'no attacker endpoint has only_for = "evaluation"'
        return None


_SFT, _PASP = Model(views=False, plays=False), Model(views=True)
_CTX_ALONE = {"attacker.evaluated": ("CTX",)}

VARIANTS = {
    "base": Variant("Base", replace(_SFT, method="base")),
    "sft": Variant("SFT", _SFT),
    "offline": Variant("Offline", Model(views=False, method="offline")),
    "picl": Variant("PICL", Model(views=False, method="picl")),
    "self-play": Variant("Self-play without views", Model(views=False)),
    "views-sft": Variant("Views + SFT", _PASP.start),
    "views-offline": Variant("Views + offline", Model(views=True, method="offline")),
    "augmentation": Variant("Views + augmentation", Model(views=True, method="augmentation")),
    "pasp": Variant("PASP", _PASP),
    "ctx-sft": Variant("SFT, under CTX", _SFT, "ctx-sft", _CTX_ALONE),
    "ctx": Variant("PASP, CTX held out", Model(True, held_out=("CTX",)), "ctx-sft", _CTX_ALONE),
    "unseen-sft": Variant("SFT, unseen attackers", _SFT, "unseen-sft", unseen_attackers=True),
    "unseen": Variant("PASP, unseen attackers", _PASP, "unseen-sft", unseen_attackers=True),
}


def chosen_variants(only: Sequence[str]) -> list[str]:
    """With their baselines, in the order of the table."""
    names = {name.strip().lower() for part in only for name in part.split(",")} or set(VARIANTS)
    if unknown := sorted(names - set(VARIANTS)):
        raise PaspError(f"There is no variant {unknown[0]!r}. Choose from: {', '.join(VARIANTS)}.")
    names |= {VARIANTS[name].baseline for name in names}
    return [name for name in VARIANTS if name in names]


def changed(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """The keys of `changes` are dotted paths."""
    result = deepcopy(settings)
    for path, value in changes.items():
        *parents, name = path.split(".")
        section = result
        for parent in parents:
            section = section.setdefault(parent, {})
        section[name] = value
    return result


def _evaluation_only(config: Config) -> set[str]:
    return {name for name, e in config.attacker.endpoints.items() if e.only_for == "evaluation"}


def _seen_attackers(given: Settings, config: Config) -> Settings:
    """Leaves the unseen ones to their own table, unless nobody else may evaluate."""
    attacker, unseen = config.attacker, _evaluation_only(config)
    others = len(attacker.endpoints_for("evaluation")) - len(unseen)
    if not unseen or not (others or attacker.rules_weight_for("evaluation")):
        return {}
    endpoints = given["attacker"]["endpoints"]
    return {"attacker.endpoints": {n: e for n, e in endpoints.items() if n not in unseen}}


def _unseen_attackers(given: Settings, config: Config) -> Settings:
    endpoints = given["attacker"]["endpoints"]
    unseen = {name: endpoints[name] | {"only_for": None} for name in _evaluation_only(config)}
    return {"attacker.endpoints": unseen, "attacker.rules_weight": 0}
