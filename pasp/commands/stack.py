"""Starting and stopping the local stack."""

import logging
from typing import Annotated

import typer

log = logging.getLogger(__name__)


def up(
    foreground: Annotated[
        bool, typer.Option("--foreground", help="Stay in the foreground, as under systemd.")
    ] = False,
) -> None:
    """Start all services in the background and play until `pasp down`."""
    from common.config import home_dir
    from pasp.commands.setup import prepare_database
    from pasp.local import background, connected

    with connected() as (config, engine):
        with engine.begin() as db:
            prepare_database(db)
        if foreground:
            background.play_until_stopped(config)
        else:
            background.start_in_background()
            log.info("Logs are in %s. Follow the run with `pasp status`.", home_dir() / "logs")
            print("The stack is up. Stop it with `pasp down`.")


def down() -> None:
    """Stop the services and embedded servers of this home. Nothing is deleted."""
    from pasp.local.background import stop_everything

    print("The stack is down." if stop_everything() else "Nothing was running.")
