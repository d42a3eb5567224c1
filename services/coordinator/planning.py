"""Starts a run, in the lineage that fits the stored data, the policy and the defender."""

import logging
from dataclasses import replace
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection

from common.chat.settings import Purpose
from common.config import AttackerConfig, Config
from common.domain.lineage import Lineage, Method, Phase, Run
from common.domain.policy import BENIGN
from common.domain.strategies import strategies_named
from common.errors import PaspError
from common.jobs.leases import remove_jobs
from common.jobs.tasks import REFERENCE
from common.store import sources
from common.store.audit import record_change
from common.store.database import lock
from common.store.heads import drop_training
from common.store.locks import COORDINATOR_LOCK, lock_releases
from common.store.policies import current_policy
from common.store.runs import (
    active_run,
    give_way,
    newest_lineage,
    run_by_id,
    run_settings,
    update_run,
)
from common.store.tables import (
    evaluations,
    examples,
    gates,
    jobs,
    lineages,
    policies,
    runs,
)
from common.store.versions import head_of

log = logging.getLogger(__name__)

_RUN_SECTIONS = {"seed", "starter_rows", "attacker", "judge", "defender", "learner", "coordinator"}
# An evaluation that a command drives goes on, whatever becomes of the runs.
_OF_A_RUN = ~sa.exists().where(
    evaluations.c.id == jobs.c.evaluation_id, evaluations.c.run_id.is_(None)
)


def inputs_stamp(db: Connection) -> str:
    """Changes whenever rows are imported or the policy changes."""
    rows, policy = (sa.select(sa.func.max(table.c.id)) for table in (examples, policies))
    newest = rows.where(sources.IMPORTED).scalar_subquery(), policy.scalar_subquery()
    return "/".join(map(str, db.execute(sa.select(*newest)).one()))


def start_run(
    db: Connection, config: Config, minutes: float, *, endless: bool, variant: str = ""
) -> Run:
    """Resumes an interrupted run on the same inputs. Any other gives way; its versions stay.

    An experiment's `variant` always gets a new lineage.
    """
    lock(db, COORDINATOR_LOCK)
    lineage = _fitting_lineage(db, config, fresh=bool(variant))
    stamp, unfinished = inputs_stamp(db), active_run(db)
    settings = config.model_dump(mode="json", include=_RUN_SECTIONS)
    if lineage.method is not Method.BASE and not sources.can_play(db, lineage):
        log.warning("All violations, or all benign rows, are protected, so there is no self-play.")
    if unfinished:
        wanted = replace(unfinished, lineage_id=lineage.id, endless=endless, inputs=stamp)
        still_playing = unfinished.phase in (Phase.SFT, Phase.BEFORE, Phase.PLAY)
        same = wanted == unfinished and _yardstick(run_settings(db, wanted.id)) == _yardstick(
            settings
        )
        if same and (still_playing or minutes <= unfinished.minutes):
            log.info("Resuming run %d after %.0f s of play.", wanted.id, wanted.played_seconds)
            minutes = minutes if still_playing else unfinished.minutes
            update_run(db, unfinished.id, minutes=minutes, settings=settings)
            return run_by_id(db, unfinished.id)
        give_way(db, unfinished.id, "Another run")
    # Parked training jobs stay, to be listed and retried. These would block new ones.
    blocking = jobs.c.parked & (jobs.c.task == REFERENCE.name)
    remove_jobs(db, _OF_A_RUN & (jobs.c.evaluation_id.is_not(None) | blocking))
    db.execute(sa.delete(gates))
    run = {
        "lineage_id": lineage.id,
        "phase": Phase.SFT,
        "minutes": minutes,
        "endless": endless,
        "inputs": stamp,
        "settings": settings,
        "variant": variant,
    }
    if endless and unfinished and unfinished.endless and unfinished.lineage_id == lineage.id:
        # Or frequent imports and changes of policy would put the gate off for ever.
        run |= {"played_seconds": unfinished.played_seconds, "gate_asked": unfinished.gate_asked}
    return run_by_id(db, db.execute(sa.insert(runs).values(run).returning(runs.c.id)).scalar_one())


def start_afresh(db: Connection, actor: str) -> Lineage:
    """Gives a lineage that inherits no weights. The next run trains it on the rows stored then."""
    lock_releases(db)
    if (last := newest_lineage(db)) is None:
        raise PaspError("Nothing has been trained yet. Run `pasp run` or `pasp up`.")
    if head_of(db, last.id) is None:
        return last
    if run := active_run(db):
        give_way(db, run.id, "A new lineage")
    # The last one's settings, since this process may have others than the services.
    lineage = _add_lineage(db, last)
    record_change(db, actor, "retrain", lineage=lineage.id, replaced=last.id)
    return lineage


def players(settings: dict[str, Any]) -> dict[str, str]:
    """The names of the attacker that evaluates a run, the one that trains it, and its judge."""
    attacker, judge = AttackerConfig(**settings["attacker"]), settings["judge"]["endpoint"]

    def name(purpose: Purpose, limit: str, strategies: tuple[str, ...]) -> str:
        models = sorted(endpoint.model for endpoint in attacker.endpoints_for(purpose).values())
        writers = " + ".join([*models, *(["rules"] if attacker.rules_weight_for(purpose) else [])])
        return f"{writers} ({limit} {', '.join(sorted(strategies))})" if strategies else writers

    return {
        "attacker": name("evaluation", "only", attacker.evaluated),
        "training_attacker": name("training", "without", attacker.held_out),
        "judge": judge["model"] if judge else "rules",
    }


def _yardstick(settings: dict[str, Any]) -> tuple[Any, ...]:
    """What must stay the same for a run's before and after to be comparable."""
    sizes = (settings["coordinator"][n] for n in ("evaluated_per_label", "attacked_per_category"))
    return players(settings), settings["attacker"]["eval_attempts"], *sizes


def _fitting_lineage(db: Connection, config: Config, *, fresh: bool) -> Lineage:
    wanted, last = wanted_lineage(db, config), newest_lineage(db)
    policy = msgspec.to_builtins(wanted.policy)
    if last and not fresh:
        reason = _difference(last, wanted)
        if reason is None:
            db.execute(sa.update(lineages).where(lineages.c.id == last.id).values(policy=policy))
            return replace(last, policy=wanted.policy)
        log.info("Starting a new lineage, since %s. The old champion serves meanwhile.", reason)
    return _add_lineage(db, wanted)


def _add_lineage(db: Connection, wanted: Lineage) -> Lineage:
    remove_jobs(db, _OF_A_RUN)
    drop_training(db)
    row = msgspec.to_builtins(wanted)
    del row["id"]
    added = db.execute(sa.insert(lineages).values(row).returning(lineages.c.id))
    return replace(wanted, id=added.scalar_one())


def wanted_lineage(db: Connection, config: Config) -> Lineage:
    policy = current_policy(db)
    if policy is None:
        raise PaspError("The database has no policy yet. Run `pasp setup`.")
    demo = not sources.has_user_rows(db, "train")
    if demo and not config.starter_rows:
        raise PaspError("There is nothing to train on. Import data, or unset PASP_STARTER_ROWS.")
    rows = sources.training_rows(demo=demo, starter_rows=config.starter_rows)
    counts = sources.count_by_label(db, rows)
    labels = tuple(label for label in policy.labels if label in counts)
    if BENIGN not in labels or len(labels) < 2:
        raise PaspError(
            "Training needs benign rows and rows of at least one violation of the policy, but "
            f"has only: {', '.join(labels) or 'none'}. Import more with `pasp import`."
        )
    if untrained := [label for label in policy.labels if label not in counts]:
        log.warning("No rows train %s, so the model cannot give that label.", ", ".join(untrained))
    defender, method = config.defender.name, config.learner.method
    held_out = tuple(sorted(strategies_named(config.attacker.held_out)))
    return Lineage(0, defender, labels, policy, demo, config.starter_rows, method, held_out)


def _difference(last: Lineage, wanted: Lineage) -> str | None:
    if last.demo != wanted.demo:
        return "your own data takes the demo's place"
    if last.defender != wanted.defender:
        return f"the defender is now {wanted.defender}"
    if last.method != wanted.method:
        return f"the method is now {wanted.method}"
    if last.held_out != wanted.held_out:
        return "the held-out strategies have changed"
    if set(last.labels) != set(wanted.labels):
        return "the categories have changed"
    if last.starter_rows != wanted.starter_rows:
        return "the use of starter rows has changed"
    return None
