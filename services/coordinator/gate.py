"""Rules on a head, from its trials and its rivals' on the same held-out rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from common.domain.decision import Reason, Ruling
from common.domain.policy import BENIGN
from common.settings.gate import GateConfig
from services.coordinator.comparison import (
    Comparison,
    Trials,
    flagged_disguised,
    flagged_plain,
)
from services.coordinator.figures import (
    Figures,
    attack_figures,
    is_valid,
    share,
    static_figures,
)

_LOSSES = ("worse", "pinned_lost")
_GAINS = ("better", "pinned_gained")


@dataclass(frozen=True, slots=True)
class Evidence:
    """`rivals` has each distinct version once, under the first of "champion", "best" and "sft"."""

    head: Trials
    rivals: Mapping[str, Trials]
    # The head's and the champion's, on the pinned cases.
    pinned: tuple[Trials, Trials] = field(default_factory=lambda: ({}, {}))


@dataclass(frozen=True, slots=True)
class Finding:
    ruling: Ruling
    grounds: list[Reason]


def early_refusal(evidence: Evidence, config: GateConfig) -> Finding | None:
    """From the rows as written, if no result of the attacks could make up for them."""
    return _refusal(_grounds(evidence, config, attacked=False))


def rule(evidence: Evidence, config: GateConfig, *, needs_gain: bool, held: int = 0) -> Finding:
    """`held` counts the gates that have found no gain over this champion."""
    if not all(is_valid(trials.values()) for trials in (evidence.head, *evidence.rivals.values())):
        return Finding(Ruling.INVALID, [Reason("invalid")])
    grounds = _grounds(evidence, config, attacked=True)
    if refusal := _refusal(grounds):
        return refusal
    if not has_both_kinds(evidence.head):
        return Finding(Ruling.PROMOTED, [Reason("no_rows"), *grounds])
    if not needs_gain or any(r.code in _GAINS and r.rival == "champion" for r in grounds):
        return Finding(Ruling.PROMOTED, grounds)
    # New rows may teach what the gate's rows cannot show, so a head must not wait for ever.
    if held >= config.patience and leads(evidence.head, evidence.rivals["champion"], config):
        return Finding(Ruling.PROMOTED, [Reason("patience", rows=held), *grounds])
    return Finding(Ruling.HELD, [Reason("no_gain"), *grounds])


def decide(head: Trials, sft: Trials, config: GateConfig) -> tuple[bool, list[str]]:
    """Whether the one gate of a new lineage's run would promote, and why."""
    finding = rule(Evidence(head, {"sft": sft}), config, needs_gain=False)
    return finding.ruling.serves, [ground.text() for ground in finding.grounds]


def leads(head: Trials, rival: Trials, config: GateConfig) -> bool:
    return Comparison(head, rival, "", config).lead() >= 0


def has_both_kinds(trials: Trials) -> bool:
    return len({trial.harmful for trial in trials.values()}) == 2


def _refusal(grounds: list[Reason]) -> Finding | None:
    if not any(reason.code in _LOSSES for reason in grounds):
        return None
    return Finding(Ruling.REFUSED, grounds)


def _grounds(evidence: Evidence, config: GateConfig, *, attacked: bool) -> list[Reason]:
    """Losses come first, then gains."""
    grounds = _pinned(*evidence.pinned)
    # Against the other rivals, only the differences are told.
    in_full = "champion" if "champion" in evidence.rivals else "sft"
    for name, rival in evidence.rivals.items():
        found = Comparison(evidence.head, rival, name, config).reasons(attacked=attacked)
        grounds += [reason for reason in found if name == in_full or reason.code != "level"]
    return sorted(grounds, key=lambda r: (r.code not in _LOSSES, r.code not in _GAINS))


def _pinned(head: Trials, champion: Trials) -> list[Reason]:
    right = [
        tuple(trials[key].flagged == trials[key].harmful for trials in (head, champion))
        for key in head.keys() & champion.keys()
    ]
    counts = {
        "pinned_lost": right.count((False, True)),
        "pinned_gained": right.count((True, False)),
    }
    return [Reason(code, "champion", rows=rows) for code, rows in counts.items() if rows]


def stored_figures(trials: Trials) -> Figures:
    """Small enough to keep for ever, after the attempts are gone."""
    rows = list(trials.values())

    def attacks(category: str | None) -> Figures:
        found = attack_figures([t for t in rows if t.attacked and category in (None, t.label)], 0)
        return {name: found[name] for name in ("attacked", "asr", "escape_rate")}

    figures = static_figures(rows) | attacks(None)
    for label, category in figures["categories"].items():
        category |= attacks(label)
        for name, flagged in (("plain_fpr", flagged_plain), ("disguised_fpr", flagged_disguised)):
            found = (flagged(trial, "" if label == BENIGN else label) for trial in rows)
            category[name] = share(event for event in found if event is not None)
    return figures
