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
    """Start all services and the console in the background and play until `pasp down`."""
    from common.config import home_dir
    from common.errors import PaspError
    from pasp.commands.setup import prepare_database
    from pasp.local import background, connected
    from pasp.local.logs import log_ending
    from pasp.local.workers import CONSOLE
    from services.console.accounts import has_users
    from services.coordinator.planning import wanted_lineage

    with connected() as (config, engine):
        with engine.begin() as db:
            prepare_database(db)
            try:
                wanted_lineage(db, config)
            except PaspError as error:  # the stack still starts, since its console can import rows
                log.warning("Nothing will train yet. %s", error)
            if not has_users(db):
                log.info("To sign in to the console, run `pasp users add NAME --role admin`.")
        if foreground:
            background.play_until_stopped(config)
        else:
            background.start_in_background()
            log.info("Logs are in %s. Follow the run with `pasp status`.", home_dir() / "logs")
            print("The stack is up. Stop it with `pasp down`.")
            if address := background.console_address():
                print(f"The console is at {address}")
            else:
                log.warning("Play goes on without the console. %s", log_ending(CONSOLE, lines=1))


def down() -> None:
    """Stop the services and embedded servers of this home. Nothing is deleted."""
    from pasp.local.background import stop_everything

    print("The stack is down." if stop_everything() else "Nothing was running.")
