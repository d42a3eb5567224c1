"""The API's process: its socket and its server."""

import ipaddress
import logging
import socket
import sys

import uvicorn
from sqlalchemy import Engine

from common.collecting import collect_as_usual
from common.config import Config
from common.decision.moderator import Moderator
from common.errors import PaspError
from services.defender.api.app import create_app
from services.defender.api.batching import Batcher
from services.defender.api.feedback_desk import FeedbackDesk
from services.defender.api.following import following
from services.defender.api.traffic import LiveTraffic
from services.defender.release import warmed

log = logging.getLogger(__name__)

# The model thread gives up the interpreter at every tensor operation. With the default 5 ms
# it would spend most of a busy second waiting to get it back.
SWITCH_SECONDS = 0.0002
# Longer than the 60 s after which common proxies drop an idle connection themselves.
KEEP_ALIVE_SECONDS = 75


def api_keys(config: Config) -> list[str]:
    listed = config.api_key.get_secret_value() if config.api_key else ""
    return [key.strip() for key in listed.split(",") if key.strip()]


def bind(config: Config, host: str, port: int) -> socket.socket:
    """Not yet listening, so that clients are refused rather than left waiting during start-up."""
    try:
        family, kind, tcp, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not api_keys(config) and not ipaddress.ip_address(address[0]).is_loopback:
            raise PaspError(f"Serving on {host} needs a key. Set PASP_API_KEY, or use 127.0.0.1.")
        listener = socket.socket(family, kind, tcp)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        raise PaspError(
            f"Cannot serve on {host}:{port} ({error}). Choose another --host or --port."
        ) from error
    return listener


def serve_release(config: Config, listener: socket.socket, moderator: Moderator) -> None:
    if config.review.keep_texts:
        log.warning("review.keep_texts has no effect: an export is served without a database.")
    _serve(config, listener, Batcher(config.api, warmed(moderator)))


def serve_champion(config: Config, listener: socket.socket, engine: Engine | None) -> None:
    batcher = Batcher(config.api)
    traffic = LiveTraffic(config, batcher, engine) if engine else None
    with following(config, batcher, engine):
        _serve(config, listener, batcher, traffic, FeedbackDesk(config, engine))


def _serve(
    config: Config,
    listener: socket.socket,
    batcher: Batcher,
    traffic: LiveTraffic | None = None,
    desk: FeedbackDesk | None = None,
) -> None:
    app = create_app(batcher, api_keys(config), config.api.max_body_bytes, traffic, desk)
    sys.setswitchinterval(SWITCH_SECONDS)
    collect_as_usual()
    listener.listen()  # before the notice, on which a script may act at once
    host, port = listener.getsockname()[:2]
    log.info("Listening on http://%s:%d (API reference at /docs)", host, port)
    settings = uvicorn.Config(
        app,
        access_log=False,
        log_config=None,
        log_level="warning",
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
    )
    uvicorn.Server(settings).run([listener])
