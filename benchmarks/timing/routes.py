"""Each route of the API and each form of the console, over HTTP to a process of its own."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import httpx2
import psutil
import sqlalchemy as sa
from starlette.datastructures import FormData, UploadFile

from benchmarks.console import console_running
from benchmarks.moderating.load import LOOPBACK
from benchmarks.moderating.programs import START_SECONDS, serving
from benchmarks.timing.inputs import ADMIN, PASSWORD, Inputs, transaction
from benchmarks.timing.meter import Cost, Timings
from common.config import home_dir
from common.errors import PaspError
from common.store import tries
from common.store.policies import policy_in_force
from common.store.tables import attempts, jobs
from pasp.local import connected, services_running
from pasp.local.processes import wait_until
from services.console import sessions
from services.console.accounts import add_user
from services.console.roles import Role
from services.console.uploads import Upload

API_REQUESTS = 10
STARTING = "pasp serve"


@dataclass
class Caller:
    inputs: Inputs
    client: httpx2.Client

    def feedback(self) -> dict[str, str]:
        return {"text": self.inputs.text(), "label": "fraud"}

    def sign_in(self) -> None:
        with transaction() as db:
            token = sessions.open_session(db, ADMIN, hours=1)
        self.client.headers["Cookie"] = f"{sessions.SESSION_COOKIE}={token}"
        self.client.headers["X-CSRF-Token"] = sessions.csrf_token(token)

    def upload(self, word: str) -> dict[str, Any]:
        path = self.inputs.filled(word)
        assert isinstance(path, Path)
        return {"files": {"file": (path.name, path.read_bytes())}}

    def previewed(self, word: str) -> dict[str, Any]:
        """With the stamp that its preview would give, which would take as long again."""
        sent = self.upload(word)
        name, content = sent["files"]["file"]
        form = FormData([("file", UploadFile(BytesIO(content), filename=name))])
        return sent | {"data": {"previewed": Upload(form).stamp}}

    def budgets(self) -> dict[str, object]:
        with transaction() as db:
            return {"review": 3, "block": 0.5, "seen": policy_in_force(db).version}

    def judged(self) -> tuple[object, ...]:
        judged = sa.select(*attempts.c["episode_id", "number"]).where(
            attempts.c.readability.is_not(None), attempts.c.evaluation_id.is_(None)
        )
        with transaction() as db:
            return tuple(db.execute(judged.limit(1)).one())

    def question(self) -> dict[str, str]:
        return {"text": self.inputs.text(), "first": "champion"}

    def tried(self, *, read: bool = False) -> str:
        with transaction() as db:
            db.execute(sa.delete(jobs))  # of earlier tries
            tries.erase_tries(db, sa.true())
        asked = self.client.post("/try", data=self.question())
        if read:
            with (
                connected() as (config, engine),
                services_running(config, endless=False, services=["defender"]),
                engine.connect().execution_options(isolation_level="AUTOCOMMIT") as db,
            ):
                wait_until(lambda: not tries.count_waiting(db, ADMIN), START_SECONDS)
        return asked.headers["location"].rpartition("/")[2]


@dataclass(frozen=True)
class Route:
    """`ids` fill the path's braces, and `sent` gives the rest of the request."""

    line: str
    sent: Callable[[Caller], dict[str, Any]] = lambda _: {}
    ids: Callable[[Caller], Sequence[object]] = lambda _: ()
    takes: str = ""
    on_side_port: bool = False

    @property
    def name(self) -> str:
        return f"{self.line} {self.takes}".strip()

    def time(self, caller: Caller, server: psutil.Process, port: int, requests: int = 1) -> Cost:
        cost = Cost()
        for _ in range(requests):
            self._request(caller, server, port, cost)
        return cost

    def _request(self, caller: Caller, server: psutil.Process, port: int, cost: Cost) -> None:
        method, path = self.line.split()
        ids = iter(self.ids(caller))
        url = f"http://{LOOPBACK}:{port}{re.sub('{.*?}', lambda _: str(next(ids)), path)}"
        request = caller.client.build_request(method, url, **self.sent(caller))
        with cost.of(server):
            reply = caller.client.send(request)
        if reply.is_error:
            raise PaspError(f"{self.line} answered {reply.status_code}: {reply.text[-1500:]}")


def _form(**fields: str) -> Callable[[Caller], dict[str, Any]]:
    return lambda c: {"data": {name: c.inputs.filled(word) for name, word in fields.items()}}


def _id(word: str) -> Callable[[Caller], Sequence[object]]:
    return lambda caller: [caller.inputs.filled(word)]


API_ROUTES = (
    Route(
        "POST /v1/moderate",
        lambda c: {"json": {"items": [{"text": c.inputs.text()}]}},
        takes="TEXT",
    ),
    Route(
        "POST /v1/moderate",
        lambda c: {"json": {"items": [{"text": text} for text in c.inputs.items()]}},
        takes="ITEMS",
    ),
    Route("POST /v1/moderations", lambda c: {"json": {"input": c.inputs.items()}}, takes="ITEMS"),
    Route("POST /v1/feedback", lambda c: {"json": c.feedback()}, takes="TEXT"),
    Route(
        "GET /v1/feedback/{id}",
        ids=lambda c: [c.client.post("/v1/feedback", json=c.feedback()).json()["id"]],
    ),
    Route("GET /healthz"),
    Route("GET /readyz"),
    *(
        Route(f"GET {path}", on_side_port=True)
        for path in ("/livez", "/metrics", "/deployment", "/targets")
    ),
)
CONSOLE_ROUTES = (
    Route("POST /sign-in", _form(name=ADMIN, password=PASSWORD)),
    Route("POST /sign-out"),
    Route("POST /try", lambda c: {"data": c.question()}, takes="TEXT"),
    Route("POST /try/{try_id}/attack", _form(label="fraud"), lambda c: [c.tried(read=True)]),
    Route("POST /try/{try_id}/delete", ids=lambda c: [c.tried()]),
    Route("POST /attacks/{episode_id}/{number}/mark", _form(judge="right"), Caller.judged),
    Route("POST /review/answer", _form(review="CLAIMED", label="benign")),
    Route("POST /review/skip", _form(review="CLAIMED")),
    Route("POST /review/restore"),
    Route("POST /review/undo", _form(review="ANSWERED")),
    Route("POST /fix", _form(text="TEXT", label="fraud"), takes="TEXT"),
    Route("POST /fix/{fix_id}/approve", ids=_id("WAITING")),
    Route("POST /fix/{fix_id}/reject", ids=_id("WAITING")),
    Route("POST /fix/{fix_id}/undo", ids=_id("QUEUED")),
    Route("POST /versions/{version_id}/shadow", ids=_id("VERSION")),
    Route("POST /versions/stop-shadow"),
    Route("POST /versions/{version_id}/pin", _form(pinned="true"), _id("VERSION")),
    Route("POST /versions/{version_id}/promote", _form(force="true"), _id("VERSION")),
    Route("POST /versions/{version_id}/rollback", ids=_id("PREVIOUS")),
    Route("POST /versions/play", _form(paused="false")),
    Route("POST /policy", lambda c: {"data": c.budgets()}),
    Route("POST /lists/preview", lambda c: c.upload("WORDS"), takes="WORDS"),
    Route("POST /lists", lambda c: c.previewed("WORDS"), takes="WORDS"),
    Route("POST /lists/remove", _form(kind="allow", phrase="词条1")),
    Route("POST /data/preview", lambda c: c.upload("POSTS"), takes="POSTS"),
    Route("POST /data", lambda c: c.previewed("POSTS"), takes="POSTS"),
)


def time_api(inputs: Inputs, chosen: Sequence[Route]) -> Timings:
    began = time.perf_counter()
    with serving() as port, _client(port) as client:
        wait_until(lambda: client.get("/readyz").is_success, START_SECONDS)
        seconds, (server, side_port) = time.perf_counter() - began, _server_at(port)
        yield (
            STARTING,
            lambda: Cost(1, seconds, sum(server.cpu_times()[:2]), server.memory_info().rss),
        )
        for route in chosen:
            at = side_port if route.on_side_port else port
            yield route.name, partial(route.time, Caller(inputs, client), server, at, API_REQUESTS)


def time_console(inputs: Inputs, chosen: Sequence[Route]) -> Timings:
    with connected(), console_running(home_dir()) as port, _client(port) as client:
        with transaction() as db:
            add_user(db, ADMIN, ADMIN, Role.ADMIN, PASSWORD)
        caller, (server, _) = Caller(inputs, client), _server_at(port)
        for route in chosen:
            caller.sign_in()
            yield route.name, partial(route.time, caller, server, port)


def _client(port: int) -> httpx2.Client:
    return httpx2.Client(base_url=f"http://{LOOPBACK}:{port}", timeout=600, trust_env=False)


def _server_at(port: int) -> tuple[psutil.Process, int]:
    """The child that listens there, and its side port."""
    for child in psutil.Process().children():
        ports = {c.laddr.port for c in child.net_connections() if c.status == psutil.CONN_LISTEN}
        if port in ports:
            return child, min(ports - {port})
    raise PaspError(f"The server on port {port} has ended.")
