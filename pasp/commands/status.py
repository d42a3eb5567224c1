"""`pasp status`"""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from sqlalchemy import Connection


def status(as_json: Annotated[bool, typer.Option("--json")] = False) -> None:
    """Show the local processes, the run, the versions, the queues and the endpoints."""
    from pasp.local import connected, process_ids

    processes = process_ids()  # before connecting starts the servers
    with connected() as (_, engine), engine.connect() as db:
        state = {"processes": processes, **_state(db)}
    typer.echo(json.dumps(state, ensure_ascii=False) if as_json else _describe(state))


def _state(db: "Connection") -> dict[str, Any]:
    from dataclasses import asdict

    import sqlalchemy as sa

    from common.store.endpoint_limits import pauses
    from common.store.runs import newest_run
    from common.store.sources import IMPORTED
    from common.store.tables import examples, experience, jobs, versions
    from common.store.usage import TODAY, usage_by_role
    from common.store.versions import champion, head_of
    from pasp.reporting.progress import describe_run

    run, serving = newest_run(db), champion(db)
    head = run and head_of(db, run.lineage_id)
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
        "groups_trained": db.scalar(sa.select(sa.func.sum(versions.c.groups))) or 0,
        "groups_waiting": db.scalar(sa.select(sa.func.count()).select_from(experience)),
        "jobs": [dict(row) for row in db.execute(queues.order_by("task")).mappings()],
        "examples": counts,
        "usage_today": usage_by_role(db, TODAY),
        "paused": pauses(db),
    }


def _describe(state: dict[str, Any]) -> str:
    from pasp.reporting.usage import describe_usage

    run = state["run"]
    lines = [
        f"Running:  {', '.join(sorted(state['processes'])) or 'no local process'}",
        f"Run:      {run['doing'] if run else 'none yet'}",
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
