"""A light load generator: a fixed list of requests over keep-alive sockets, to loopback only."""

import asyncio
import json
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

LOOPBACK = "127.0.0.1"
REPLY_SECONDS = 30
# The status of a request that got no reply.
NO_REPLY = 0

_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)
_MODEL = re.compile(rb'"model":"([^"]+)"')


@dataclass
class Outcome:
    """`latencies` and `models` are those of the requests that got a verdict."""

    seconds: float = 0.0
    statuses: Counter[int] = field(default_factory=Counter)
    latencies: list[float] = field(default_factory=list)
    models: set[str] = field(default_factory=set)

    @property
    def failed(self) -> int:
        return self.statuses.total() - len(self.latencies)

    @property
    def per_second(self) -> float:
        return round(len(self.latencies) / self.seconds, 1)

    def percentile_ms(self, percent: float) -> float:
        ranked = sorted(self.latencies)
        return round(1000 * ranked[int(percent / 100 * (len(ranked) - 1))], 2)


def send(
    port: int,
    texts: Iterable[str],
    connections: int,
    *,
    per_second: float | None = None,
    until: Callable[[], bool] = lambda: False,
    outcome: Outcome | None = None,
) -> Outcome:
    """One request a text. With `per_second`, latency counts from when a request was due.

    Another thread may watch an `outcome` that it gives.
    """
    outcome, requests = outcome or Outcome(), enumerate(map(_request, texts))

    async def converse(
        started: float, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        for number, request in requests:
            due = started + number / per_second if per_second else time.perf_counter()
            if (early := due - time.perf_counter()) > 0:
                await asyncio.sleep(early)
            writer.write(request)
            status, body = await _reply(reader)
            outcome.statuses[status] += 1
            if status == 200 and (model := _MODEL.search(body)):
                outcome.latencies.append(time.perf_counter() - due)
                outcome.models.add(model[1].decode())
            if status == NO_REPLY or until():
                break
        writer.close()

    async def run() -> None:
        streams = [await asyncio.open_connection(LOOPBACK, port) for _ in range(connections)]
        started = time.perf_counter()
        await asyncio.gather(*(converse(started, *pair) for pair in streams))
        outcome.seconds = time.perf_counter() - started

    asyncio.run(run())
    return outcome


def _request(text: str) -> bytes:
    body = json.dumps({"items": [{"text": text}]}, ensure_ascii=False).encode()
    return (
        b"POST /v1/moderate HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        b"Content-Length: %d\r\n\r\n%b" % (len(body), body)
    )


async def _reply(reader: asyncio.StreamReader) -> tuple[int, bytes]:
    try:
        async with asyncio.timeout(REPLY_SECONDS):
            head = await reader.readuntil(b"\r\n\r\n")
            length = _LENGTH.search(head)
            return int(head[9:12]), await reader.readexactly(int(length[1]) if length else 0)
    except (OSError, EOFError):
        return NO_REPLY, b""
