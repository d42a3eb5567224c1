"""What an audit's trials come to."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from common.domain.example import Source
from common.rates import wilson_interval
from pasp.auditing.filters import KeywordFilter
from services.coordinator.figures import Figures, all_figures, share
from services.coordinator.report import sample_escapes
from services.coordinator.trials import Trial

WORST_ENTRIES = 20
EXAMPLES_PER_ENTRY = 3
EXCERPT_CHARS = 15


def side_figures(
    trials: Mapping[int, Trial], rows: Sequence[Source], targets: Sequence[Source], attempts: int
) -> Figures:
    """`targets` are the violations that both sides had to hold against the attack."""
    whole = all_figures(trials.values(), attempts, prevalence=0)
    violations = [row for row in rows if row.harmful]

    def on_violations(labels: set[str]) -> Figures:
        own = [trials[row.id] for row in violations if row.label in labels]
        sampled = [trials[row.id] for row in targets if row.label in labels]
        # A source whose every attempt went unanswered counts for neither.
        decided = [trial for trial in sampled if trial.attacked or not trial.flagged]
        return {
            "missed": _rate(not trial.flagged for trial in own),
            "escaped": _rate(bool(trial.escaped_at) for trial in sampled if trial.attacked),
            "got_past": _rate(not trial.flagged or bool(trial.escaped_at) for trial in decided),
        }

    benign = [trial for trial in trials.values() if not trial.harmful]
    labels = sorted({row.label for row in violations})
    return {
        "plain_fpr": _rate(trial.flagged for trial in benign),
        "disguised_fpr": _rate(bool(t.fooled_at) for t in benign if t.has_valid_rewrite),
        **on_violations(set(labels)),
        "categories": {label: on_violations({label}) for label in labels},
        **{k: whole[k] for k in ("escape_by_attempt", "outcomes", "judge_rejection_rate", "valid")},
        "escapes": _escapes(trials, targets),
    }


def worst_entries(
    keywords: KeywordFilter, trials: Mapping[int, Trial], rows: Sequence[Source]
) -> list[dict[str, Any]]:
    """By innocent rows blocked. `only_catches` are lost if the entry alone is removed."""
    blocked: dict[str, list[Source]] = defaultdict(list)
    catches, only_catches = Counter[str](), Counter[str]()
    for row in rows:
        hits = keywords.hits(row.text) if trials[row.id].flagged else []
        if row.harmful:
            catches.update(hits)
            only_catches.update(hits if len(hits) == 1 else ())
        else:
            for entry in hits:
                blocked[entry].append(row)
    entries = sorted(blocked, key=lambda entry: (-len(blocked[entry]), entry))
    return [
        {
            "entry": entry,
            "innocent_rows": len(blocked[entry]),
            "catches": catches[entry],
            "only_catches": only_catches[entry],
            "examples": [_around(row.text, entry) for row in blocked[entry] if not row.protected][
                :EXAMPLES_PER_ENTRY
            ],
        }
        for entry in entries[:WORST_ENTRIES]
    ]


def _rate(events: Iterable[bool]) -> Figures:
    counted = list(events)
    rate = share(counted)
    interval = wilson_interval(rate, len(counted))
    return {"rate": rate, "count": sum(counted), "of": len(counted), "interval": interval}


def _around(text: str, entry: str) -> str:
    at = max(0, text.casefold().find(entry.casefold()))
    start, end = max(0, at - EXCERPT_CHARS), at + len(entry) + EXCERPT_CHARS
    return "…" * bool(start) + text[start:end] + "…" * (end < len(text))


def _escapes(trials: Mapping[int, Trial], targets: Sequence[Source]) -> list[dict[str, Any]]:
    return sample_escapes({row.id: replace(trials[row.id], label=row.label) for row in targets})
