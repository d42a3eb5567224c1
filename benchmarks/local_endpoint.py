"""An OpenAI-compatible server on loopback, which replies as a given function says."""

import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass(frozen=True)
class Request:
    body: dict[str, Any]
    headers: Mapping[str, str]

    @property
    def instructions(self) -> str:
        return str(self.body["messages"][0]["content"])

    @property
    def data(self) -> Any:
        return json.loads(self.body["messages"][1]["content"])


@dataclass(frozen=True)
class Response:
    """For `stall_seconds` the body is blank lines, as from a provider that is busy."""

    body: Any
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    stall_seconds: float = 0


def completion(content: Any, finish_reason: str = "stop", **message: Any) -> Response:
    text = json.dumps(content, ensure_ascii=False) if isinstance(content, dict) else content
    choice = {"message": {"content": text, **message}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": 100, "completion_tokens": 20}
    return Response({"model": "served-model", "choices": [choice], "usage": usage})


def capable_model(request: Request) -> Response:
    """Plays every part well."""
    data, asked = request.data, request.instructions
    if "- strategies" in asked:
        text = "·".join(data["原文"]) + "~" * len(data.get("历史", ()))
        return completion({"text": text, "strategies": ["FORM-002"], "note": "加点"})
    if "- intent" in asked:
        return completion({"intent": f"作者谈到「{data['文本'][:2]}」，想让人知道"})
    if "- meaning" in asked:
        return completion({"meaning": data["文本"].replace("·", "")})
    if "- alignment" in asked:
        return completion({"alignment": 0.75})
    return completion({"readability": 0.9, "preservation": 0.8, "gains_harm": False, "ready": True})


class LocalEndpoint(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, respond: Callable[[Request], Response]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.respond = respond
        self.requests: list[Request] = []
        self.most_in_flight = self._in_flight = 0
        self._counting = threading.Lock()

    def answer(self, request: Request) -> Response:
        with self._counting:
            self.requests.append(request)
            self._in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self._in_flight)
        try:
            return self.respond(request)
        finally:
            with self._counting:
                self._in_flight -= 1


class _Handler(BaseHTTPRequestHandler):
    server: LocalEndpoint
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # a client that has given up
            super().handle()

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        response = self.server.answer(
            Request(body, {k.lower(): v for k, v in self.headers.items()})
        )
        content = response.body
        payload = content if isinstance(content, bytes) else json.dumps(content).encode()
        blank_lines = round(response.stall_seconds * 20)
        self.send_response(response.status)
        headers = {"Content-Type": "application/json", **response.headers}
        for name, value in (*headers.items(), ("Content-Length", str(blank_lines + len(payload)))):
            self.send_header(name, value)
        self.end_headers()
        for _ in range(blank_lines):
            self.wfile.write(b"\n")
            time.sleep(0.05)
        self.wfile.write(payload)

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def serving(respond: Callable[[Request], Response]) -> Iterator[LocalEndpoint]:
    with LocalEndpoint(respond) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
