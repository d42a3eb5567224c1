"""Steady requests to the moderation API, and which version answered each."""

import json
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPException

from benchmarks.moderating.load import LOOPBACK

REQUESTS_PER_SECOND = 10
REPLY_SECONDS = 10
TEXTS = ("白家勒在线开户，加薇信领彩金", "今天天气不错，出门走走")
_BODY = json.dumps({"items": [{"text": text} for text in TEXTS]})


class Caller:
    def __init__(self, port: int) -> None:
        self._port = port
        self.requests = 0
        self.failures: Counter[str] = Counter()
        # The different answers of each version, which should be one.
        self.answers: dict[str, set[str]] = defaultdict(set)

    def ask(self) -> None:
        self.requests += 1
        connection = HTTPConnection(LOOPBACK, self._port, timeout=REPLY_SECONDS)
        try:
            connection.request("POST", "/v1/moderate", _BODY, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            body = reply.read()
            if reply.status != 200:
                self.failures[str(reply.status)] += 1
                return
            verdicts = json.loads(body)["results"]
            self.answers[verdicts[0]["model"]].add(json.dumps([v["scores"] for v in verdicts]))
        except (OSError, HTTPException, ValueError, LookupError) as error:
            self.failures[type(error).__name__] += 1
        finally:
            connection.close()


@contextmanager
def calling(port: int) -> Iterator[Caller]:
    caller, stopped = Caller(port), threading.Event()

    def call() -> None:
        due = time.monotonic()
        while not stopped.wait(max(0, due - time.monotonic())):
            due += 1 / REQUESTS_PER_SECOND
            caller.ask()

    thread = threading.Thread(target=call)
    thread.start()
    try:
        yield caller
    finally:
        stopped.set()
        thread.join()
