"""`pasp worker`, with one more task, whose job kills the process that runs it."""

import os
import signal
import sys
from pathlib import Path
from typing import Any

from common.jobs.tasks import Handlers, Result, Task

COMMAND = (sys.executable, "-m", "benchmarks.faulting.poisoned", "worker")
POISON = {name: Task(f"{name}.poison", int) for name in ("attacker", "judge", "defender")}
# Lets the command find this package from any folder.
VARIABLES = {"PYTHONPATH": str(Path(__file__).parents[2])}


def _die(_: int) -> Result:
    os.kill(os.getpid(), signal.SIGKILL)
    return Result()


def main() -> None:
    from common.jobs.worker import Worker
    from pasp import cli

    begin = Worker.__init__

    def begin_poisoned(worker: Worker, handlers: Handlers, *others: Any) -> None:
        begin(worker, {**handlers, **dict.fromkeys(POISON.values(), _die)}, *others)

    Worker.__init__ = begin_poisoned  # type: ignore[assignment,method-assign]
    cli.main()


if __name__ == "__main__":
    main()
