"""`pasp shadow`"""

from typing import TYPE_CHECKING, Annotated

import typer

from common.errors import PaspError
from pasp.commands.actor import command_actor

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from common.store.shadows import ShadowFigures

shadow = typer.Typer(
    help="Compare a version with the champion on live traffic, changing no answer.",
    no_args_is_help=True,
)


@shadow.command()
def start(
    version: Annotated[
        str | None,
        typer.Argument(
            metavar="[VERSION]",
            help="A number or sft. Unset: the version awaiting approval, or else the head.",
        ),
    ] = None,
) -> None:
    """Have each API replica also judge a sample of its texts with this version."""
    from common.store.shadows import start_shadow
    from common.store.version_names import find_version
    from pasp.local import connected

    with connected() as (_, engine), engine.begin() as db:
        version_id = _default_candidate(db) if version is None else find_version(db, version).id
        started = start_shadow(db, version_id, command_actor())
    typer.echo(f"{started.candidate.name} is in shadow. See `pasp shadow show` as traffic comes.")


def _default_candidate(db: "Connection") -> int:
    from common.store.version_names import find_version
    from common.store.versions import awaiting_approval, head_of

    if awaiting := awaiting_approval(db):
        return awaiting[0].version_id
    serving = find_version(db, "champion")
    head = head_of(db, serving.lineage_id)
    if head is None or head.folder == serving.folder:
        raise PaspError("No version is newer than the champion. Name one from `pasp versions`.")
    return head.id


@shadow.command()
def stop() -> None:
    """End the comparison. Its figures stay until the next one starts."""
    from common.store.shadows import stop_shadow
    from pasp.local import connected

    with connected() as (_, engine), engine.begin() as db:
        stopped = stop_shadow(db, command_actor())
    typer.echo("Stopped." if stopped else "No version was in shadow.")


@shadow.command()
def show(
    as_json: Annotated[bool, typer.Option("--json", help="One object, or null.")] = False,
) -> None:
    """Print how often the two agreed, and each change of action and label."""
    import msgspec

    from common.store.shadows import shadow_figures
    from pasp.local import connected

    with connected() as (_, engine), engine.connect() as db:
        figures = shadow_figures(db)
    if as_json:
        typer.echo(msgspec.json.encode(figures))
    elif figures is None:
        typer.echo("No version has been in shadow. Begin with `pasp shadow start`.")
    else:
        typer.echo("\n".join(_lines(figures)))


def _lines(figures: "ShadowFigures") -> list[str]:
    state = "is in shadow, since" if figures.running else "was in shadow, from"
    lines = [f"{figures.candidate} {state} {figures.started_at:%Y-%m-%d %H:%M %Z}."]
    if figures.agreement is None:
        lines.append("No text has been compared. That takes `pasp serve`, and requests to it.")
    else:
        lines.append(
            f"It agreed with {', '.join(figures.against)} on {figures.agreed:,} of "
            f"{figures.compared:,} texts ({figures.agreement:.2%})."
        )
    if figures.shed:
        lines.append(f"{figures.shed:,} more were sampled, but shed under load or on a failure.")
    if figures.fault:
        lines.append(f"A replica cannot run it: {figures.fault}")
    for title, changes in (("Action", figures.action_changes), ("Label", figures.label_changes)):
        if changes:
            lines += ["", f"{title} changes (served -> candidate):"]
            lines += [f"{c.texts:>9,}  {c.served} -> {c.candidate}" for c in changes]
    return lines
