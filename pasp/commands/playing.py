"""`pasp pause` and `pasp resume`"""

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
