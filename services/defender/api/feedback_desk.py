"""Stores and reads feedback, without letting a slow Postgres hold up the API."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from common.config import Config
from common.domain.example import Example
from common.domain.fix import Fix
from common.errors import PaspError
from common.store.fixes import TooManyWaiting, fix_by_id, submit_fix
from services.defender.api.chores import PATIENCE_SECONDS, brief_transaction
from services.defender.api.errors import Refusal

MAX_CONNECTIONS = 4


class FeedbackDesk:
    """The only requests that wait for Postgres: a few at a time, and none for long."""

    def __init__(self, config: Config, engine: Engine | None) -> None:
        self._config, self._engine = config, engine
        self._connections = asyncio.Semaphore(MAX_CONNECTIONS)
        self._requests = 0

    async def submit(self, example: Example) -> Fix:
        return await self._ask(
            lambda db: submit_fix(db, self._config.fixes, example, "api", "api", approved=False)
        )

    async def read(self, fix_id: int) -> Fix:
        def find(db: Connection) -> Fix | None:
            fix = fix_by_id(db, fix_id)
            # Feedback that repeats a fix from elsewhere is answered with that fix's id.
            return fix if fix and (fix.channel == "api" or fix.repeats) else None

        return await self._ask(find)

    async def _ask(self, query: Callable[[Connection], Fix | None]) -> Fix:
        if self._requests >= self._config.api.max_queued_requests:
            raise Refusal(429, "overloaded", "The queue is full. Retry later.")
        self._requests += 1
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                fix = await self._in_a_thread(query)
        except (TimeoutError, DBAPIError) as error:
            raise _away() from error
        except TooManyWaiting as error:
            raise Refusal(429, "too_much_feedback", str(error)) from error
        except PaspError as error:
            raise Refusal(400, "invalid_request", str(error)) from error
        finally:
            self._requests -= 1
        if fix is None:
            raise Refusal(404, "not_found", "There is no such feedback. Give the id of a reply.")
        return fix

    async def _in_a_thread(self, query: Callable[[Connection], Fix | None]) -> Fix | None:
        if (engine := self._engine) is None:
            raise _away()
        await self._connections.acquire()
        outcome: Future[Fix | None] = Future()

        def run() -> None:
            try:
                with brief_transaction(engine) as db:
                    fix = query(db)
                outcome.set_result(fix)
            except Exception as error:
                outcome.set_exception(error)

        # Not a pool's thread, which a frozen Postgres would keep from ever letting us exit.
        threading.Thread(target=run, daemon=True).start()
        ended = asyncio.wrap_future(outcome)
        ended.add_done_callback(self._release)
        await asyncio.wait([ended])  # a timeout leaves the thread its connection
        return ended.result()

    def _release(self, ended: "asyncio.Future[Fix | None]") -> None:
        ended.exception()  # or asyncio would log one that came too late
        self._connections.release()


def _away() -> Refusal:
    message = "Postgres is away or not set up, and feedback needs it. Send it again later."
    return Refusal(503, "database_away", message)
