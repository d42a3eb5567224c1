"""`pasp jobs`"""

from typing import Annotated

import typer

from common.errors import PaspError
from pasp.commands.actor import command_actor

jobs = typer.Typer(no_args_is_help=True, help="List, retry or drop the jobs that kept failing.")

Ids = Annotated[list[int] | None, typer.Argument(metavar="ID...", help="From `pasp jobs list`.")]
Every = Annotated[bool, typer.Option("--all", help="Every parked job, instead of ids.")]


@jobs.command("list")
def list_(
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object a line.")] = False,
) -> None:
    """Show the parked jobs, and why each failed."""
    import msgspec

    from common.jobs.parked import parked_jobs
    from pasp.local import connected

    with connected() as (_, engine), engine.connect() as db:
        parked = parked_jobs(db)
    if not parked:
        typer.echo("No job is parked.", err=True)
    for job in parked:
        kind = "training" if job.evaluation_id is None else f"evaluation {job.evaluation_id}"
        when, why = f"{job.created_at.astimezone():%Y-%m-%d %H:%M}", job.error or "its worker died"
        line = f"{job.id}  {when}  {job.task}  {kind}  {job.claims} tries: {why}"
        typer.echo(msgspec.json.encode(job).decode() if as_json else line)


@jobs.command()
def retry(ids: Ids = None, every: Every = False) -> None:
    """Put parked jobs back in their queues, with all their tries."""
    from common.jobs.broker import Broker
    from common.jobs.parked import retry_jobs
    from pasp.local import connected

    chosen = _chosen(ids, every)
    with connected() as (config, engine):
        with engine.begin() as db:
            tickets = retry_jobs(db, command_actor(), chosen)
        assert config.broker_url is not None
        Broker(config.broker_url.get_secret_value()).send(tickets)
    typer.echo(f"Jobs sent again: {len(tickets)}")


@jobs.command()
def drop(ids: Ids = None, every: Every = False) -> None:
    """Delete parked training jobs. Their source rows stay, and are drawn again."""
    from common.jobs.parked import drop_jobs
    from pasp.local import connected

    chosen = _chosen(ids, every)
    with connected() as (_, engine), engine.begin() as db:
        dropped = drop_jobs(db, command_actor(), chosen)
    typer.echo(f"Jobs dropped: {len(dropped)}")


def _chosen(ids: list[int] | None, every: bool) -> list[int] | None:
    if bool(ids) == every:
        raise PaspError("Give either the ids from `pasp jobs list`, or --all.")
    return ids or None
