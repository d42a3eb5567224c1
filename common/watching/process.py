"""Makes a process watchable: its metrics and probes on a side port, and its reports."""

import json
import logging
import shutil
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import REGISTRY, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import Engine
from sqlalchemy.exc import SQLAlchemyError

import common.metrics  # noqa: F401  (registers this process's metrics)
from common.config import Config, home_dir
from common.errors import PaspError
from common.liveness import PULSE
from common.settings.watching import WatchingConfig
from common.store.replicas import present_replicas
from common.watching.deployment import DeploymentMetrics
from common.watching.health import Health

log = logging.getLogger(__name__)

# How long a stopping process waits to take its row away.
FAREWELL_SECONDS = 1

_Reply = tuple[int, str, bytes]
_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


@contextmanager
def watched(
    service: str,
    config: Config,
    engine: Engine | None,
    hears_broker: Callable[[], bool] = lambda: True,
) -> Iterator[str]:
    """Gives the address of the side port."""
    health = Health(service, PULSE, config.watching.stuck_seconds, engine, hears_broker)
    own = _ProcessMetrics(health, config)
    routes: dict[str, Callable[[], _Reply]] = {
        "/metrics": lambda: (200, _METRICS_TYPE, generate_latest(REGISTRY)),
        "/livez": lambda: _probe(health.why_dead()),
        "/readyz": lambda: _probe(health.why_unready()),
    }
    if engine:
        deployment = DeploymentMetrics(engine)
        routes["/deployment"] = lambda: (200, _METRICS_TYPE, generate_latest(deployment))
        routes["/targets"] = partial(_targets, engine)
    with _listen(config.watching, routes) as server:
        address, stopped = _address_of(server), threading.Event()
        REGISTRY.register(own)
        _start(server.serve_forever, 0.2)
        _start(health.keep_guard, stopped)
        reporter = _start(health.keep_reporting, address, stopped)
        log.info("Metrics and probes are on %s", address)
        try:
            yield address
        finally:
            stopped.set()
            server.shutdown()
            reporter.join(FAREWELL_SECONDS)
            REGISTRY.unregister(own)


class _ProcessMetrics(Collector):
    def __init__(self, health: Health, config: Config) -> None:
        self._health = health
        self._folders = {"home": str(home_dir())}
        models = (config.models_url or str(home_dir() / "models")).removeprefix("file://")
        if "://" not in models:
            self._folders["models"] = models

    def collect(self) -> Iterator[Metric]:
        ready = not self._health.why_unready()
        yield GaugeMetricFamily("pasp_ready", "Whether this process can work.", ready)
        free = GaugeMetricFamily("pasp_disk_free_bytes", "Room on the disk.", labels=["folder"])
        size = GaugeMetricFamily("pasp_disk_size_bytes", "The disk's size.", labels=["folder"])
        for name, path in self._folders.items():
            with suppress(OSError):  # it is made on first use
                usage = shutil.disk_usage(path)
                free.add_metric([name], usage.free)
                size.add_metric([name], usage.total)
        yield from (free, size)


def _probe(fault: str | None) -> _Reply:
    return 503 if fault else 200, "text/plain", f"{fault or 'OK'}\n".encode()


def _targets(engine: Engine) -> _Reply:
    """Every replica's side port, for Prometheus's HTTP service discovery."""
    with engine.connect() as db:
        replicas = present_replicas(db)
    targets = [{"targets": [r.address], "labels": {"service": r.service}} for r in replicas]
    return 200, "application/json", json.dumps(targets).encode()


def _listen(config: WatchingConfig, routes: dict[str, Callable[[], _Reply]]) -> ThreadingTCPServer:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            route = routes.get(self.path.partition("?")[0])
            try:
                status, kind, body = route() if route else (404, "text/plain", b"Not found.\n")
            except SQLAlchemyError:
                status, kind, body = _probe("Postgres is away.")
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any, **__: Any) -> None:
            pass

    class Server(ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
        allow_reuse_address = daemon_threads = True

        def handle_error(self, *_: Any, **__: Any) -> None:
            log.warning("Could not answer a scrape or a probe", exc_info=True)

    with suppress(OSError, UnicodeError, TypeError):  # such as another replica on that port
        return Server((config.host, config.port), Handler)
    try:
        return Server((config.host, 0), Handler)
    except (OSError, UnicodeError, TypeError) as error:
        raise PaspError(
            f"Cannot serve metrics on {config.host} ({error}). "
            "Set watching.host to an address of this machine."
        ) from error


def _address_of(server: ThreadingTCPServer) -> str:
    host, port = server.socket.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _start(target: Callable[..., None], *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread
