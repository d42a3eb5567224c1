"""One adapter on every replica. No replica answers with it before passing the probe."""

import logging
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import TypeVar

from common.config import VllmConfig
from common.errors import ModelAway, ModelFailure
from services.defender.vllm.server import AdapterForgotten, Input, Output, Server
from services.defender.vllm.shelf import Shelf

log = logging.getLogger(__name__)

A = TypeVar("A")
T = TypeVar("T")

# A replica that failed is asked last for this long.
REST_SECONDS = 10


class Fleet:
    """The replicas, and the threads that wait for them. All versions in a process share one."""

    def __init__(self, config: VllmConfig) -> None:
        self.servers = [Server(str(url), config) for url in config.urls]
        self._threads = ThreadPoolExecutor(config.concurrency * len(self.servers), "vllm")
        self._resting_until = dict.fromkeys(self.servers, 0.0)

    def map(self, ask: Callable[[A], T], questions: Iterable[A]) -> list[T]:
        return list(self._threads.map(ask, questions))

    def in_order(self, prompt: Input) -> list[Server]:
        """Requests about one text go to one replica, whose cache may have their prompt."""
        first, now = prompt.affinity % len(self.servers), time.monotonic()
        rotated = self.servers[first:] + self.servers[:first]
        return sorted(rotated, key=lambda server: self._resting_until[server] > now)

    def rest(self, server: Server, error: ModelFailure) -> None:
        if self._resting_until[server] < time.monotonic():
            log.warning("%s", error)
        self._resting_until[server] = time.monotonic() + REST_SECONDS

    def unload(self, name: str) -> None:
        for server in self.servers:
            # One that is down forgets its adapters anyway.
            with suppress(ModelAway):
                server.unload(name)


fleet_of = cache(Fleet)


class ServedAdapter:
    """It stays on the shelf until `close`, or until the last call that refers to it has ended."""

    def __init__(self, config: VllmConfig, version: Path, probe: Input, expected: Output) -> None:
        self.fleet, self._shelf = fleet_of(config), Shelf(config)
        self._probe, self._expected, self._tolerance = probe, expected, config.probe_tolerance
        self.name, holder = self._shelf.hold(version)
        self._release = weakref.finalize(self, holder.close)
        self._probed: set[Server] = set()
        self._loading = {server: threading.Lock() for server in self.fleet.servers}

    def load_everywhere(self) -> None:
        """A replica that is away gets it when it returns. Any other fault is raised."""
        self._shelf.retire_unheld(self.fleet.unload)

        def load(server: Server) -> ModelAway | None:
            try:
                self.load_on(server)
            except ModelAway as error:
                self.fleet.rest(server, error)
                return error
            return None

        away = [error for error in self.fleet.map(load, self.fleet.servers) if error]
        if len(away) == len(self.fleet.servers):
            raise away[0]

    def load_on(self, server: Server) -> None:
        with self._loading[server]:
            if server not in self._probed:
                server.load(self.name, self._shelf.server_path(self.name))
                self._check(server)
                self._probed.add(server)

    def call(self, ask: Callable[[Server], T], prompt: Input) -> T:
        """On the first replica that can. `ModelAway` is raised only if all of them are."""
        errors = []
        for server in self.fleet.in_order(prompt):
            try:
                return self._call_on(server, ask)
            except ModelFailure as error:
                self.fleet.rest(server, error)
                errors.append(error)
        raise min(errors, key=lambda error: isinstance(error, ModelAway))

    def close(self) -> None:
        self._release()
        self._shelf.retire_unheld(self.fleet.unload)

    def _call_on(self, server: Server, ask: Callable[[Server], T]) -> T:
        try:
            self.load_on(server)
            return ask(server)
        except AdapterForgotten:
            self._probed.discard(server)
            self.load_on(server)
            return ask(server)

    def _check(self, server: Server) -> None:
        """A load can succeed and apply nothing, or apply the adapter to another model."""
        card = server.models().get(self.name)
        if card is None or card.parent is None:
            raise AdapterForgotten(f"{server.name} does not list {self.name}. Restart it.")
        own, base = (
            _mean_gap(server.score(model, self._probe, self._expected.ids), self._expected.logprobs)
            for model in (self.name, card.parent)
        )
        if not (own <= self._tolerance and own < base / 2):
            server.unload(self.name)  # or a process that probed before a restart would use it
            raise ModelFailure(
                f"{server.name} fails the probe: its log-probs are {own:.3f} from the learner's "
                f"with the adapter, and {base:.3f} without. Serve the unquantised model that "
                "defender.vision.model names; if the first is small, raise "
                "defender.vllm.probe_tolerance."
            )


def _mean_gap(one: Sequence[float], other: Sequence[float]) -> float:
    return fmean(abs(a - b) for a, b in zip(one, other, strict=True))
