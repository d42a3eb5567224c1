"""Follows a run until it ends, showing where it is."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import OperationalError

from common.domain.lineage import Method, Phase, Run
from common.errors import PaspError
from common.store.endpoint_limits import pauses
from common.store.runs import current_pause, lineage_by_id, run_by_id
from common.store.scratch import remove_abandoned
from common.store.totals import groups_trained
from common.store.versions import head_of

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
# Where standard error is a file, a line is written this often.
LINE_SECONDS = 10

_DOING = {
    Phase.SFT: "Supervised training",
    Phase.BEFORE: "Attacking the supervised model",
    Phase.PLAY: "Self-play",
    Phase.DRAIN: "Training on the last attacks",
    Phase.GATE: "Comparing with the champion on held-out rows",
    Phase.AFTER: "Attacking the champion",
    Phase.DONE: "Done",
    Phase.FAILED: "Failed",
}


@contextmanager
def resumable() -> Iterator[None]:
    """Around the life of a command's workers."""
    try:
        yield
    except KeyboardInterrupt:
        log.info("Stopped. Run the same command again to resume.")
        raise
    finally:
        remove_abandoned()


def describe_run(db: Connection, run: Run) -> str:
    if run.phase not in (Phase.DONE, Phase.FAILED) and (pause := current_pause(db)):
        return f"Paused by {pause.actor}. Run `pasp resume` to go on."
    if run.phase is not Phase.PLAY:
        return f"{_DOING[run.phase]} {run.note}".strip()
    head, groups = head_of(db, run.lineage_id), groups_trained(db, run.lineage_id)
    generation = head.generation if head else 0
    played = f"{run.played_seconds:.0f} of {60 * run.minutes:.0f} s"
    method = lineage_by_id(db, run.lineage_id).method
    doing = _DOING[run.phase] if method is Method.SELF_PLAY else f"Training ({method})"
    return f"{doing} {played}: {generation} versions, {groups:,} groups trained {run.note}".strip()


def follow(engine: Engine, run_id: int, check_services: Callable[[], None]) -> None:
    shown, phase, next_line = None, None, 0.0
    with Console(stderr=True, markup=False).status("Starting") as spinner:
        while phase is not Phase.DONE:
            time.sleep(POLL_SECONDS)
            check_services()
            try:
                with engine.connect() as db:
                    run = run_by_id(db, run_id)
                    line, paused = describe_run(db, run), pauses(db)
            except OperationalError:
                continue  # the next check restarts an embedded server
            if run.phase is Phase.FAILED:
                raise PaspError(f"The run failed. {run.note}")
            line += "".join(f"\n  {name} is paused. {reason}" for name, reason in paused.items())
            spinner.update(Text(line))
            changed = (run.phase, paused) != (phase, shown)
            if not sys.stderr.isatty() and (changed or time.monotonic() > next_line):
                next_line = time.monotonic() + LINE_SECONDS
                log.info("%s", line)
            phase, shown = run.phase, paused
