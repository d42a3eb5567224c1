"""`pasp serve`"""

import logging
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from common.errors import PaspError

log = logging.getLogger(__name__)

ModelFolder = Annotated[
    Path | None, typer.Option("--model", metavar="DIR", help="An export, instead of the champion.")
]


def serve(
    model: ModelFolder = None,
    host: Annotated[str, typer.Option(help="Beyond loopback needs PASP_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
) -> None:
    """Serve the moderation API."""
    from sqlalchemy.exc import OperationalError

    from common.config import load_config
    from common.models.threads import use_cores
    from common.store.database import open_database
    from pasp.local import connected
    from services.defender.api import server
    from services.defender.release import open_release

    config = load_config()
    with server.bind(config, host, port) as listener, ExitStack() as stack:
        use_cores(0.5)
        if model:
            return server.serve_release(config, listener, open_release(config, model))
        engine = None
        try:
            if config.database_url:
                engine = open_database(config.database_url.get_secret_value())
            else:
                _, engine = stack.enter_context(connected())
        except (PaspError, OperationalError) as error:
            log.warning("Serving the cached release only. %s", error)
        server.serve_champion(config, listener, engine)
