"""`pasp status`"""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from sqlalchemy import Connection


def status(as_json: Annotated[bool, typer.Option("--json")] = False) -> None:
    """Show the run, the versions, the replicas and what holds the loop back."""
    from pasp.local import connected, process_ids

    processes = process_ids()  # before connecting starts the servers
    with connected() as (_, engine), engine.connect() as db:
        state = {"processes": processes, **read_state(db)}
    typer.echo(json.dumps(state, ensure_ascii=False) if as_json else _describe(state))


def read_state(db: "Connection") -> dict[str, Any]:
    from dataclasses import asdict

    import sqlalchemy as sa

    from common.store.endpoint_limits import pauses
    from common.store.sources import IMPORTED
    from common.store.tables import examples, jobs
    from common.store.totals import groups_trained
    from common.store.usage import TODAY, usage_by_role
    from common.store.versions import champion
    from common.watching.holdups import find_holdups
    from common.watching.sentences import in_english
    from common.watching.situation import read_situation
    from pasp.reporting.progress import describe_run

    situation, serving = read_situation(db), champion(db)
    run, head, awaiting = situation.run, situation.head, situation.awaiting_approval
    holdups = [asdict(h) | {"sentence": in_english(h)} for h in find_holdups(situation)]
    queues = sa.select(
        jobs.c.task,
        sa.func.count().filter(~jobs.c.parked).label("open"),
        sa.func.count().filter(jobs.c.parked).label("parked"),
        sa.func.max(jobs.c.error).label("error"),
    ).group_by(jobs.c.task)
    rows = sa.select(examples.c.origin, examples.c.role, sa.func.count())
    rows = rows.where(IMPORTED).group_by("origin", "role")
    counts: dict[str, dict[str, int]] = {}
    for origin, role, count in db.execute(rows.order_by("origin", "role")):
        counts.setdefault(origin, {})[role] = count
    return {
        "run": run and asdict(run) | {"doing": describe_run(db, run)},
        "champion": serving and serving.name,
        "head": head and head.name,
        "groups_trained": groups_trained(db),
        "groups_waiting": situation.queues["learner"].waiting,
        "jobs": [dict(row) for row in db.execute(queues.order_by("task")).mappings()],
        "examples": counts,
        "usage_today": usage_by_role(db, TODAY),
        "paused": pauses(db),
        "play_paused": situation.paused,
        "awaiting_approval": awaiting and awaiting.name,
        "bottleneck": holdups[0],
        "holdups": holdups,
        "scale": next((holdup["scale"] for holdup in holdups if holdup["scale"]), None),
        "queues": {service: asdict(queue) for service, queue in situation.queues.items()},
        "replicas": [asdict(replica) for replica in situation.replicas],
    }


def _describe(state: dict[str, Any]) -> str:
    from pasp.reporting.usage import describe_usage

    run = state["run"]
    lines = [
        f"Running:  {', '.join(sorted(state['processes'])) or 'no local process'}",
        f"Run:      {run['doing'] if run else 'none yet'}",
        *(f"Loop:     {sentence}" for sentence in _sentences(state)),
        f"Replicas: {_describe_replicas(state)}",
        f"Champion: {state['champion'] or 'none yet'}",
        f"Head:     {state['head'] or 'none yet'}",
        f"Groups:   {state['groups_trained']:,} trained, {state['groups_waiting']:,} waiting",
    ]
    for origin, roles in state["examples"].items():
        lines.append(f"Rows:     {origin}: " + ", ".join(f"{n:,} {r}" for r, n in roles.items()))
    for job in state["jobs"]:
        fault = f" ({job['error']})" if job["error"] else ""
        lines.append(f"Jobs:     {job['task']}: {job['open']} open, {job['parked']} parked{fault}")
    lines += [f"Today:    {describe_usage(*used)}" for used in state["usage_today"].items()]
    lines += [f"Paused:   {name}: {reason}" for name, reason in state["paused"].items()]
    return "\n".join(lines)


def _sentences(state: dict[str, Any]) -> list[str]:
    holdups = state["holdups"]
    absent = [holdup for holdup in holdups if holdup["cause"] == "no_replica"]
    if len(absent) < len(state["queues"]):
        return [holdup["sentence"] for holdup in holdups]
    others = [holdup["sentence"] for holdup in holdups if holdup not in absent]
    if any(replica["service"] in state["queues"] for replica in state["replicas"]):
        return ["No service is ready; they are starting, or Redis is away.", *others]
    return ["No service is running; `pasp up` starts them, and `pasp run` resumes a run.", *others]


def _describe_replicas(state: dict[str, Any]) -> str:
    from collections import Counter

    ready = Counter(replica["service"] for replica in state["replicas"] if replica["ready"])
    parts = []
    for service, count in ready.items():
        busy = state["queues"].get(service, {}).get("busy")
        parts.append(f"{count} {service}" + (f" ({busy:.0%} busy)" if busy else ""))
    if unready := len(state["replicas"]) - ready.total():
        parts.append(f"{unready} not ready")
    return ", ".join(parts) or "none"
