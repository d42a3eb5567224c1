"""Metrics of the deployment as a whole, read from Postgres at each scrape."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

import sqlalchemy as sa
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import Connection, Engine

from common.chat.questions import CallOutcome
from common.domain.attempt import Outcome
from common.domain.decision import Ruling
from common.domain.lineage import GAVE_WAY, Phase
from common.domain.services import PLAYERS
from common.store.history import gates_since_promotion, measured_decisions
from common.store.tables import attempts, runs, versions
from common.store.totals import groups_trained
from common.store.usage import TODAY, usage_by_role
from common.watching.holdups import find_holdups
from common.watching.situation import Situation, read_situation

# Shares of outcomes are over this many attempts, which the primary key finds at once.
RECENT_ATTEMPTS = 2000
# They are sought among this many, since a gate's attempts come between them.
SEARCHED_ATTEMPTS = 200_000
RECENT_RUNS = 100
GATE_FIGURES = ("macro_f1", "escape_rate", "plain_fpr", "disguised_fpr")

_Rows = Iterable[tuple[Sequence[str], float]]


class DeploymentMetrics(Collector):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def collect(self) -> list[Metric]:
        with self._engine.connect() as db:
            # A scrape that waits for a lock would hold a connection that the work needs.
            db.execute(sa.text("SET LOCAL statement_timeout = '5s'"))
            return deployment_metrics(db)


def deployment_metrics(db: Connection) -> list[Metric]:
    situation = read_situation(db)
    return [
        *_queues(situation),
        *_loop(db, situation),
        *_attempts(db),
        *_endpoints(db, situation),
        *_releases(db, situation),
    ]


def _gauge(name: str, meaning: str, labels: Sequence[str], rows: _Rows) -> Metric:
    family = GaugeMetricFamily(f"pasp_{name}", meaning, labels=labels)
    for values, number in rows:
        family.add_metric(values, number)
    return family


def _single(name: str, meaning: str, number: float | None) -> Metric:
    return _gauge(name, meaning, [], [] if number is None else [([], number)])


def _queues(situation: Situation) -> Iterator[Metric]:
    queues = situation.queues
    states = ("waiting", "running", "delayed", "parked")
    counts = [([s, state], getattr(queues[s], state)) for s in PLAYERS for state in states]
    yield _gauge("queue_jobs", "Jobs in each state.", ["service", "state"], counts)
    ages = [([s], queues[s].oldest_seconds) for s in PLAYERS]
    yield _gauge("queue_oldest_seconds", "The oldest waiting job's wait.", ["service"], ages)
    ready = [([s], queue.replicas) for s, queue in queues.items()]
    yield _gauge("replicas", "Replicas that are ready.", ["service"], ready)
    busy = [([s], queues[s].busy) for s in (*PLAYERS, "learner")]
    yield _gauge("busy_ratio", "The share of their time that replicas work.", ["service"], busy)
    yield _single("groups_waiting", "Groups not yet in a version.", queues["learner"].waiting)


def _loop(db: Connection, situation: Situation) -> Iterator[Metric]:
    # Two endpoints of one role may give the same labels.
    causes = sorted({(h.cause.value, h.service or "") for h in find_holdups(situation)})
    holdups = [(labels, 1) for labels in causes]
    yield _gauge("holdup", "What holds the loop back.", ["cause", "service"], holdups)
    phase = situation.run and situation.run.phase
    phases = [([each.value], each is phase) for each in Phase]
    yield _gauge("run_phase", "1 for the newest run's phase.", ["phase"], phases)
    yield _single("paused", "Whether an operator has paused self-play.", situation.paused)
    yield CounterMetricFamily("pasp_groups_trained", "Groups in all versions.", groups_trained(db))
    yield _single(
        "failed_runs", "Runs that failed, of those active in the last hour.", _failed_runs(db)
    )
    size = db.scalar(sa.select(sa.func.pg_database_size(sa.func.current_database())))
    yield _single("database_bytes", "The size of the database.", size)


def _failed_runs(db: Connection) -> int:
    """In endless play the next round begins within seconds, so the phase would not show them."""
    recent = sa.select(*runs.c["phase", "note", "ticked_at"]).order_by(runs.c.id.desc())
    run = recent.limit(RECENT_RUNS).subquery().c
    failed = (run.phase == Phase.FAILED) & ~run.note.endswith(GAVE_WAY)
    return db.scalar(sa.select(sa.func.count()).where(failed, _age(run.ticked_at) < 3600)) or 0


def _attempts(db: Connection) -> Iterator[Metric]:
    newest = sa.select(*attempts.c["episode_id", "outcome", "evaluation_id", "created_at"])
    newest = newest.order_by(attempts.c.episode_id.desc())
    searched = newest.limit(SEARCHED_ATTEMPTS).subquery()
    training = sa.select(searched).where(searched.c.evaluation_id.is_(None))
    recent = training.order_by(searched.c.episode_id.desc()).limit(RECENT_ATTEMPTS).subquery()
    by_outcome = sa.select(
        recent.c.outcome, sa.func.count(), _age(sa.func.max(recent.c.created_at))
    )
    rows = db.execute(by_outcome.group_by("outcome")).all()
    counts = {outcome: count for outcome, count, _ in rows}
    outcomes = [([outcome.value], counts.get(outcome, 0)) for outcome in Outcome]
    yield _gauge("recent_attempts", "How the last training attempts ended.", ["outcome"], outcomes)
    moments = (
        sa.select(sa.func.max(newest.limit(RECENT_ATTEMPTS).subquery().c.created_at)),
        sa.select(versions.c.created_at).order_by(versions.c.id.desc()).limit(1),
        # With neither an attempt nor a version, the wait began with the first run.
        sa.select(runs.c.created_at).order_by(runs.c.id).limit(1),
    )
    latest = sa.func.greatest(*(moment.scalar_subquery() for moment in moments))
    ages = [age for *_, age in (*rows, *db.execute(sa.select(_age(latest)))) if age is not None]
    meaning = "The time since an attempt was stored or a version published."
    yield _single("progress_age_seconds", meaning, min(ages, default=None))


def _age(moment: sa.ColumnElement[datetime]) -> sa.ColumnElement[float]:
    return sa.cast(sa.extract("epoch", sa.func.now() - moment), sa.Float)


def _endpoints(db: Connection, situation: Situation) -> Iterator[Metric]:
    usage = usage_by_role(db, TODAY)
    calls = CounterMetricFamily(
        "pasp_endpoint_calls", "Calls since 00:00 UTC.", labels=["role", "outcome"]
    )
    for role in sorted({*usage, *(endpoint.role for endpoint in situation.endpoints)}):
        outcomes = usage.get(role, {}).get("outcomes", {})
        for outcome in CallOutcome:
            calls.add_metric([role, outcome.value], outcomes.get(outcome, 0))
    yield calls
    costs = [([role], used["cost"]) for role, used in usage.items()]
    yield _gauge("endpoint_cost_today", "The cost since 00:00 UTC.", ["role"], costs)
    paused = [([e.name], e.pause_reason is not None) for e in situation.endpoints]
    yield _gauge("endpoint_paused", "Whether an endpoint is paused.", ["endpoint"], paused)
    used = [([b.role, b.setting], b.spent / b.cap) for b in situation.budgets]
    yield _gauge("budget_used_ratio", "The used share of a daily cap.", ["role", "cap"], used)


def _releases(db: Connection, situation: Situation) -> Iterator[Metric]:
    learnt = situation.head.metrics if situation.head else {}
    parts = [part for part in ("audit", "intent", "format") if f"{part}_reward" in learnt]
    rewards = [([part], learnt[f"{part}_reward"]) for part in parts]
    yield _gauge("head_reward", "Mean rewards in the head's training.", ["part"], rewards)
    yield _single("head_kl", "The head's divergence from its SFT version.", learnt.get("kl"))
    waits = situation.awaiting_approval is not None
    yield _single("awaiting_approval", "Whether a version waits for approval.", waits)
    rulings = (Ruling.REFUSED, Ruling.HELD, Ruling.INVALID)
    gates = [([ruling.value], gates_since_promotion(db, ruling)) for ruling in rulings]
    yield _gauge("gates_since_promotion", "Gates that ended so since then.", ["ruling"], gates)
    figures = [
        ([side, name], measured[name])
        for decision in measured_decisions(db, 1)
        for side, measured in decision.figures.items()
        for name in GATE_FIGURES
        if measured.get(name) is not None
    ]
    yield _gauge("gate_figure", "What the newest gate measured.", ["side", "figure"], figures)
