"""Each command, run as a user would on a stopped home: it starts and stops the servers itself."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from unittest.mock import patch

import sqlalchemy as sa

from benchmarks.timing.inputs import Inputs, run_pasp, transaction
from benchmarks.timing.meter import Cost, Timings
from common.store.doubts import check_is_due
from common.store.tables import jobs
from pasp.local.background import stop_everything

UNTIMED_COMMANDS = {
    "run": "its length is given; its parts are `import`, `up`, the jobs and `eval`",
    "experiment": "it is `run`, once for each variant and seed",
    "worker": "it runs until stopped; `up` starts every worker",
    "synthesize": "it needs a paid endpoint",
    "brands": "it needs a generative defender and a judge's endpoint",
    "retained": "it needs a generative defender",
}


@dataclass(frozen=True)
class Command:
    """`around` brings about the state that it needs. `takes` names an input that its line lacks."""

    line: str
    around: Callable[[Inputs], AbstractContextManager[object]] = nullcontext
    takes: str = ""

    @property
    def name(self) -> str:
        return f"pasp {self.line}"

    def time(self, inputs: Inputs) -> Cost:
        words = list(map(inputs.filled, self.line.split()))
        with self.around(inputs):
            return run_pasp(*words)


@contextmanager
def _parked(inputs: Inputs) -> Iterator[None]:
    inputs.parked()
    yield
    with transaction() as db:
        db.execute(sa.delete(jobs))


@contextmanager
def _unchecked(inputs: Inputs) -> Iterator[None]:
    with transaction() as db:
        due = check_is_due(db)
    if not due:
        run_pasp("import", inputs.rows())
    yield


@contextmanager
def _cached(_: Inputs) -> Iterator[None]:
    """The first use of a champion also copies its files."""
    run_pasp("moderate", "你好")
    yield


def _empty_home(inputs: Inputs) -> AbstractContextManager[object]:
    return patch.dict(os.environ, PASP_HOME=str(inputs.new()))


COMMANDS = (
    Command("--help"),
    Command("views TEXT --image PNG"),
    Command("moderate TEXT", _cached),
    Command("moderate TEXT --model EXPORT"),
    Command("moderate --file ROWS -o XLSX"),
    Command("export NEW"),
    Command("audit WORDS --eval POSTS"),
    Command("eval --eval POSTS"),
    *map(Command, ("agreement sample -o CSV", "agreement score ANSWERS", "agreement marks")),
    *map(Command, ("status", "versions", "doctor", "setup", "secrets NEW", "fetch")),
    *map(Command, ("pause", "resume", "shadow start VERSION", "shadow show", "shadow stop")),
    *map(Command, ("pin VERSION", "promote VERSION --force", "rollback PREVIOUS")),
    *map(Command, ("policy show", "policy apply POLICY")),
    *map(Command, ("lists deny --category fraud --file WORDS", "lists allow --file WORDS")),
    *map(Command, ("lists show", "lists remove --file LISTED")),
    *map(Command, ("users add NAME", "users list", "users password USER")),
    *map(Command, ("users role USER viewer", "users remove USER")),
    *(Command(f"jobs {verb}", _parked, "PARKED") for verb in ("list", "retry --all", "drop --all")),
    *map(Command, ("fix TEXT --label fraud", "fix --file POSTS", "fixes list")),
    *map(Command, ("fixes show QUEUED", "fixes approve WAITING", "fixes reject WAITING")),
    Command("fixes undo QUEUED"),
    Command("backup ARCHIVE"),
    Command("restore BACKUP", _empty_home),
    *map(Command, ("forget STORED", "forget --file POSTS")),
    *map(Command, ("init ROWS", "import ROWS")),
    Command("doubts", _unchecked, "ROWS"),
    # Last, since they change what is trained. Alone, `down` finds nothing to stop.
    *map(Command, ("up", "down", "retrain")),
)


def time_commands(inputs: Inputs, chosen: Sequence[Command]) -> Timings:
    try:
        for command in chosen:
            yield command.name, partial(command.time, inputs)
    finally:
        stop_everything()
