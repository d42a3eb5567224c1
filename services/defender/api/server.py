"""The API's process: it binds a port, and follows the champion in the background."""

import gc
import ipaddress
import logging
import socket
import sys
import threading
from collections.abc import Callable

import uvicorn
from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from common.config import Config
from common.decision.moderator import Moderator
from common.domain.verdict import Item
from common.errors import PaspError, describe
from services.defender.api.app import create_app
from services.defender.api.batching import Batcher
from services.defender.releasing import ChampionCache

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
        family, kind, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not api_keys(config) and not ipaddress.ip_address(address[0]).is_loopback:
            raise PaspError(f"Serving on {host} needs a key. Set PASP_API_KEY, or use 127.0.0.1.")
        listener = socket.socket(family, kind)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        raise PaspError(
            f"Cannot serve on {host}:{port} ({error}). Choose another --host or --port."
        ) from error
    return listener


def serve_release(config: Config, listener: socket.socket, moderator: Moderator) -> None:
    _serve(config, listener, Batcher(config.api, _warmed(moderator)))


def serve_champion(config: Config, listener: socket.socket, engine: Engine | None) -> None:
    """Starts from the cached release, so that it needs no database to come up."""
    cache, batcher, stopped = ChampionCache(config), Batcher(config.api), threading.Event()
    last_fault = None

    def adopt(load: Callable[[], Moderator | None]) -> None:
        nonlocal last_fault
        try:
            moderator, fault = load(), None
            if moderator and moderator is not batcher.moderator:
                batcher.moderator = _warmed(moderator)
                log.info("Serving %s under %s", moderator.model_name, moderator.policy_name)
        except Exception as error:  # whatever fails, the release in hand keeps serving
            fault = (
                "Postgres is away or not set up"
                if isinstance(error, DBAPIError)
                else describe(error)
            )
            if fault != last_fault:
                log.warning("Cannot follow the champion: %s", fault)
        last_fault = fault

    def follow(engine: Engine) -> None:
        while not stopped.is_set():
            adopt(lambda: cache.current(engine))
            followed.set()
            stopped.wait(config.api.poll_seconds)

    adopt(cache.cached)
    followed = threading.Event()
    if engine:
        threading.Thread(target=follow, args=[engine], daemon=True).start()
        # Long enough for a healthy database to correct a stale cache before the first request.
        followed.wait(2 if batcher.moderator else 10)
    try:
        _serve(config, listener, batcher)
    finally:
        stopped.set()


def _warmed(moderator: Moderator) -> Moderator:
    """Builds lazy tables off the request path, and keeps a model that cannot answer out."""
    moderator.moderate([Item("你好")])
    moderator.defender.locate(["你好"], moderator.defender.labels[-1:])
    return moderator


def _serve(config: Config, listener: socket.socket, batcher: Batcher) -> None:
    app = create_app(batcher, api_keys(config), config.api.max_body_bytes)
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.freeze()  # a full collection over torch's objects would stall every request
    host, port = listener.getsockname()[:2]
    log.info("Listening on http://%s:%d (API reference at /docs)", host, port)
    settings = uvicorn.Config(
        app, access_log=False, log_level="warning", timeout_keep_alive=KEEP_ALIVE_SECONDS
    )
    uvicorn.Server(settings).run([listener])
