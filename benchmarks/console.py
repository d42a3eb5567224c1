"""The time of each console page with a million attempts stored, over HTTP to its own process."""

import argparse
import json
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from secrets import token_hex
from statistics import median
from urllib.parse import quote

from benchmarks.console_data import fill
from benchmarks.homes import store_rows, throwaway_home
from benchmarks.moderating.load import LOOPBACK
from benchmarks.moderating.programs import PASP, START_SECONDS
from common.errors import PaspError
from pasp.local import connected
from pasp.local.processes import wait_until
from services.console.accounts import add_user
from services.console.roles import Role
from services.console.sessions import SESSION_COOKIE, open_session

REQUESTS = 15
PAGES = (
    *("/", "/try", "/review", "/fix", "/fix/1", "/versions", "/policy?review=5&block=1", "/data"),
    *("/lists", "/lists?search=不存在的字串", "/audit", "/audit?action=rollback&before=1000"),
    *("/attacks", "/attacks/1", "/attacks?outcome=escaped", "/attacks?strategy=KNOW-001"),
    *("/attacks?version=2", "/attacks?outcome=unjudged&label=fraud"),
    *("/attacks?text=不存在的字串", "/attacks?text=absentText"),
)


@contextmanager
def console_running(home: Path) -> Iterator[int]:
    """Yields its port."""
    log, command = home / "console.log", [*PASP, "worker", "console"]

    def ports() -> list[str]:
        return re.findall(r"console is at http://[\d.]+:(\d+)", log.read_text("utf-8"))

    with log.open("w") as errors, subprocess.Popen(command, stderr=errors) as process:
        try:
            wait_until(lambda: bool(ports() or process.poll()), START_SECONDS)
            if not ports():
                raise PaspError(f"The console did not start: {log.read_text('utf-8')}")
            yield int(ports()[0])
        finally:
            process.terminate()


def _milliseconds(connection: HTTPConnection, page: str, token: str) -> float:
    began = time.perf_counter()
    connection.request("GET", quote(page, "/?=&"), headers={"Cookie": f"{SESSION_COOKIE}={token}"})
    reply = connection.getresponse()
    reply.read()
    if reply.status != 200:
        raise PaspError(f"{page} answered {reply.status}. Open it in a console to see why.")
    return 1000 * (time.perf_counter() - began)


def measure(data: Path | None, attempts: int) -> dict[str, object]:
    pages = {}
    with throwaway_home({"console": {"port": 0}}) as home, connected() as (config, engine):
        store_rows(engine, data)
        fill(config, engine, attempts)
        with engine.begin() as db:
            add_user(db, "benchmark", "admin", Role.ADMIN, token_hex())
            token = open_session(db, "admin", hours=1)
        with console_running(home) as port:
            connection = HTTPConnection(LOOPBACK, port)
            for page in PAGES:
                first, *later = (_milliseconds(connection, page, token) for _ in range(REQUESTS))
                times = {"first_ms": first, "median_ms": median(later), "max_ms": max(later)}
                pages[page] = {name: round(ms) for name, ms in times.items()}
                print(page, pages[page])
    slowest = max(pages, key=lambda page: pages[page]["median_ms"])
    return {
        "attempts": attempts,
        "slowest_page": slowest,
        "slowest_median_ms": pages[slowest]["median_ms"],
        "slowest_request_ms": max(max(times.values()) for times in pages.values()),
        "pages": pages,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the reference run's files")
    parser.add_argument("--attempts", type=int, default=1_000_000)
    arguments = parser.parse_args()
    if arguments.attempts < 1:
        parser.error("--attempts must be a positive number")
    try:
        print(json.dumps(measure(arguments.data, arguments.attempts), ensure_ascii=False))
    except PaspError as error:
        raise SystemExit(f"Error: {error}") from error


if __name__ == "__main__":
    main()
