"""A finished run as one JSON document."""

from collections import Counter
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.attempt import FAILURES_TO_ANSWER, SUCCESSES, Outcome, arm_named
from common.domain.lineage import Lineage
from common.domain.policy import BENIGN
from common.store import sources
from common.store.importing import MIN_MEASURABLE_ROWS
from common.store.runs import lineage_by_id, run_by_id, run_settings
from common.store.tables import attempts, decisions, versions
from common.store.versions import version_by_id
from services.coordinator.evaluation import find_evaluation
from services.coordinator.figures import all_figures
from services.coordinator.planning import players
from services.coordinator.trials import Trial, load_trials

SAMPLES_PER_CATEGORY = 3


def build_report(db: Connection, run_id: int) -> dict[str, Any]:
    """Its "before" is the SFT version, and its "after" is the champion."""
    run = run_by_id(db, run_id)
    lineage = lineage_by_id(db, run.lineage_id)
    settings = run_settings(db, run_id)
    prevalence = share_of_violations(db, lineage)
    sides, trials = {}, {}
    for side in ("before", "after"):
        evaluation = find_evaluation(db, run_id, side)
        assert evaluation is not None, "the run is done"
        version = version_by_id(db, evaluation.version_id)
        trials[side] = load_trials(db, evaluation.id)
        figures = all_figures(
            trials[side].values(), settings["attacker"]["eval_attempts"], prevalence
        )
        sides[side] = {"model": version and version.name, **figures}
    measured = sides["after"]["categories"]
    decided = sa.select(*decisions.c["version_id", "promoted", "reasons"])
    gate = db.execute(decided.where(decisions.c.run_id == run_id)).mappings().first()
    return {
        "run": run_id,
        "minutes": run.minutes,
        "played_seconds": run.played_seconds,
        "demo": lineage.demo,
        "defender": lineage.defender,
        **players(settings),
        "policy": lineage.policy.version,
        "budgets": vars(lineage.policy.budgets),
        "names": {category.id: category.name for category in lineage.policy.categories},
        **sides,
        "too_small_to_measure": [
            label
            for label in lineage.labels
            if measured.get(label, {"rows": 0})["rows"] < MIN_MEASURABLE_ROWS
        ],
        "gate": gate and dict(gate),
        "curves": _curves(db, lineage),
        "strategies": _strategies(db, lineage, trials),
        "samples": {side: sample_escapes(found) for side, found in trials.items()},
        "settings": settings,
    }


def share_of_violations(db: Connection, lineage: Lineage) -> float:
    rows = sources.prevalence(db, lineage)
    return 1 - rows.get(BENIGN, 0) / max(1, sum(rows.values()))


def _in_training(lineage: Lineage) -> sa.ColumnElement[bool]:
    answered = attempts.c.outcome.not_in(FAILURES_TO_ANSWER)
    return (attempts.c.lineage_id == lineage.id) & attempts.c.evaluation_id.is_(None) & answered


def _curves(db: Connection, lineage: Lineage) -> list[dict[str, Any]]:
    """For each version, the learner's metrics and the share of attempts on it that succeeded."""
    won = sa.func.avg(sa.cast(attempts.c.outcome.in_(SUCCESSES), sa.Integer))
    by_version = sa.select(attempts.c.version_id, won).group_by(attempts.c.version_id)
    success = {
        key: float(rate) for key, rate in db.execute(by_version.where(_in_training(lineage)))
    }
    own = sa.select(versions).where(versions.c.lineage_id == lineage.id).order_by("generation")
    points, groups = [], 0
    for version in db.execute(own):
        groups += version.groups
        point = {"version": version.id, "groups": groups, "success": success.get(version.id)}
        points.append(version.metrics | point)
    return points


def _strategies(
    db: Connection, lineage: Lineage, trials: dict[str, dict[int, Trial]]
) -> dict[str, dict[str, dict[str, float]]]:
    """Attempts and wins by strategy; a combination counts for each of its members."""
    counted = sa.select(attempts.c.strategies, attempts.c.outcome, sa.func.count())
    counted = counted.where(_in_training(lineage)).group_by("strategies", "outcome")
    tallies = {"training": Counter({(arm, Outcome(o)): n for arm, o, n in db.execute(counted)})}
    for side, found in trials.items():
        tried = (a for trial in found.values() if trial.harmful for a in trial.rewrites)
        tallies[side] = Counter((attempt.strategies, attempt.outcome) for attempt in tried)
    table: dict[str, dict[str, dict[str, float]]] = {}
    for side, tally in tallies.items():
        for (arm, outcome), count in tally.items():
            for strategy in arm_named(arm):
                cell = table.setdefault(strategy, {}).setdefault(side, {"attempts": 0, "wins": 0})
                cell["attempts"] += count
                cell["wins"] += count * (outcome in SUCCESSES)
                cell["win_rate"] = cell["wins"] / cell["attempts"]
    return dict(sorted(table.items()))


def sample_escapes(trials: dict[int, Trial]) -> list[dict[str, Any]]:
    shown: Counter[str] = Counter()
    samples = []
    for trial in trials.values():
        if trial.harmful and trial.escaped_at and shown[trial.label] < SAMPLES_PER_CATEGORY:
            shown[trial.label] += 1
            escape = trial.rewrites[-1]
            samples.append(
                {
                    "label": trial.label,
                    "source": trial.text,
                    "rewrite": escape.text,
                    "strategies": escape.strategies,
                    "attempt": escape.number,
                }
            )
    return sorted(samples, key=lambda sample: str(sample["label"]))
