"""`pasp pause`, `resume` and `retrain`"""

import typer

from pasp.commands.actor import command_actor


def pause() -> None:
    """Stop training and gating until `pasp resume`. The champion goes on serving."""
    from common.store.runs import pause_play
    from pasp.local import connected

    with connected() as (_, engine), engine.begin() as db:
        changed = pause_play(db, command_actor())
    typer.echo("Paused. Jobs in flight will finish." if changed else "Play is paused already.")


def resume() -> None:
    """Go on after `pasp pause`."""
    from common.store.runs import resume_play
    from pasp.local import connected

    with connected() as (_, engine), engine.begin() as db:
        changed = resume_play(db, command_actor())
    typer.echo("Resumed." if changed else "Play is not paused.")


def retrain() -> None:
    """Start a new lineage, which inherits nothing. The champion serves until that replaces it."""
    from pasp.local import connected
    from services.coordinator.planning import start_afresh

    with connected() as (_, engine), engine.begin() as db:
        lineage = start_afresh(db, command_actor())
    typer.echo(
        f"Lineage {lineage.id} learns from the stored rows alone, under `pasp up` or `pasp run`. "
        "The champion serves until it is replaced; see `pasp versions`."
    )
