"""A whole deployment in processes of its own, small enough to have a champion in seconds."""

import json
import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
import pytest
import sqlalchemy as sa

from benchmarks.moderating.programs import PASP
from common.config import Config
from common.store.tables import versions
from common.store.versions import champion
from pasp.commands.setup import prepare_database
from pasp.local import connected
from pasp.local.processes import wait_until

PATIENCE_SECONDS = 300
SETTINGS = {
    "attacker": {"train_attempts": 3, "eval_attempts": 3},
    "learner": {"recipe": {"sft_epochs": 2, "groups_per_step": 32, "steps_per_version": 2}},
    "coordinator": {"episodes_per_job": 16, "searches_in_flight": 1, "gate_minutes": 60}
    | {"evaluated_per_label": 20, "attacked_per_category": 2},
    "api": {"poll_seconds": 0.2},
    "review": {"keep_texts": True, "max_open_fixes": 0},
    "fixes": {"variants": 10, "target": 0.5, "versions_per_try": 20}
    | {"share": 0.75, "share_per_fix": 0.75},
}


@dataclass
class Stack:
    home: Path
    config: Config
    engine: sa.Engine
    console_url: str
    api_url: str

    def until(self, condition):
        """Waits for `condition(db)` to give something, and gives it."""

        found = None

        def look():
            nonlocal found
            with self.engine.connect() as db:
                return (found := found or condition(db))

        assert wait_until(look, PATIENCE_SECONDS), self._logs()
        return found

    def moderate(self, text):
        url, body = f"{self.api_url}/v1/moderate", {"items": [{"text": text}]}
        return httpx2.post(url, json=body, timeout=60, trust_env=False).json()["results"][0]

    def _logs(self):
        logs = self.home.rglob("*.log")
        return "\n".join(f"{log.name}: {log.read_text(errors='replace')[-1500:]}" for log in logs)


def _free_ports(count):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [one.getsockname()[1] for one in sockets]


def _answers(url):
    try:
        return httpx2.get(f"{url}/healthz", trust_env=False).is_success
    except httpx2.TransportError:
        return False


@contextmanager
def _settings(home, console_port):
    with pytest.MonkeyPatch.context() as patch:
        for name in [n for n in os.environ if n.startswith("PASP_") and n != "PASP_CACHE"]:
            patch.delenv(name)
        patch.setenv("PASP_HOME", str(home))
        patch.setenv("PASP_MODELS_URL", str(home / "models"))  # so that `config` alone finds them
        for section, values in (SETTINGS | {"console": {"port": console_port}}).items():
            patch.setenv(f"PASP_{section.upper()}", json.dumps(values))
        yield


@contextmanager
def running_stack(home):
    console_port, api_port = _free_ports(2)
    with ExitStack() as running:
        # Tests have homes of their own, so this one is named only while it starts and stops.
        stopping = running.enter_context(ExitStack())
        with _settings(home, console_port):
            config, engine = running.enter_context(connected())
            running.callback(lambda: stopping.enter_context(_settings(home, console_port)))
            with engine.begin() as db:
                prepare_database(db)
            log = running.enter_context((home / "commands.log").open("w"))
            commands = [("up", "--foreground"), ("serve", "--port", str(api_port))]
            for command in commands:
                process = subprocess.Popen([*PASP, *command], stdout=log, stderr=log)
                running.enter_context(process)
                running.callback(process.terminate)
        urls = [f"http://127.0.0.1:{port}" for port in (console_port, api_port)]
        stack = Stack(home, config, engine, *urls)
        stack.until(champion)
        stack.until(lambda db: db.scalar(sa.select(sa.func.max(versions.c.generation))))
        stack.until(lambda _: all(map(_answers, urls)))
        yield stack
