"""The console's process."""

import logging
import socket

import uvicorn
from sqlalchemy import Engine

from common.config import Config
from common.errors import PaspError
from common.jobs.broker import Broker
from common.liveness import beat
from services.console.app import create_app
from services.console.templating import templates
from services.console.wording import catalogue

log = logging.getLogger(__name__)


async def _beat() -> None:
    beat()


def _listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise PaspError(
            f"The console cannot listen on {host}:{port} ({error}). "
            "Set PASP_CONSOLE__HOST or PASP_CONSOLE__PORT."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _warm_up() -> None:
    """Spares each page's first visitor the wait."""
    catalogue()
    for name in templates().list_templates():
        templates().get_template(name)


def serve(config: Config, engine: Engine, broker: Broker) -> None:
    settings = uvicorn.Config(
        create_app(config, engine, broker),
        access_log=False,  # an address may hold a search for a user's text
        log_config=None,
        log_level="warning",
        server_header=False,
        forwarded_allow_ips=config.console.trusted_proxies,
        callback_notify=_beat,
        timeout_notify=5,
        timeout_graceful_shutdown=5,
    )
    with _listen(config.console.host, config.console.port) as listener:
        _warm_up()
        log.info("The console is at http://%s:%d", *listener.getsockname()[:2])
        uvicorn.Server(settings).run([listener])
