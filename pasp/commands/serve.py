"""`pasp serve`"""

import logging
from contextlib import ExitStack, suppress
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
    from common.store.database import NewerSchema, open_database, schema_revision
    from common.watching.logs import log_as_service
    from common.watching.process import watched
    from pasp.local import connected
    from services.defender.api import server
    from services.defender.release import open_release

    config = load_config()
    with server.bind(config, host, port) as listener, ExitStack() as stack:
        log_as_service("api", config.watching)
        use_cores(0.5)
        if model:
            moderator = open_release(config, model)
            with watched("api", config, None):
                return server.serve_release(config, listener, moderator)
        engine = None
        try:
            if config.database_url:
                engine = open_database(config.database_url.get_secret_value())
                with suppress(OperationalError), engine.connect() as db:
                    schema_revision(db)
            else:
                _, engine = stack.enter_context(connected())
        except NewerSchema:
            raise
        except (PaspError, OperationalError) as error:
            log.warning("Serving the cached release only. %s", error)
        with watched("api", config, engine):
            server.serve_champion(config, listener, engine)
