"""Time and memory of every command, route and job, at the usual size and at ten times that."""

import argparse
import json
import logging
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.homes import throwaway_home
from benchmarks.timing.commands import COMMANDS, time_commands
from benchmarks.timing.deployment import grow
from benchmarks.timing.inputs import SIZES, Inputs, real_rows, run_pasp
from benchmarks.timing.jobs import WORK, time_work
from benchmarks.timing.meter import Timings
from benchmarks.timing.routes import API_ROUTES, CONSOLE_ROUTES, time_api, time_console
from benchmarks.timing.table import as_markdown, paste
from common.errors import PaspError
from pasp.local import connected
from pasp.local.signals import interruptible

SCALES = {"usual": 1, "tenfold": 10}
SETTINGS = {"console": {"port": 0}, "fixes": {"max_waiting": 10**6}}
TRAINING_MINUTES = 0.2


@dataclass(frozen=True)
class Part:
    title: str
    steps: Sequence[Any]
    time: Callable[[Inputs, Any], Timings]


# In the order of running. The jobs come first, before any row lacks its intent.
PARTS = (
    Part("Jobs", WORK, time_work),
    Part("API", API_ROUTES, time_api),
    Part("Console", CONSOLE_ROUTES, time_console),
    Part("Commands", COMMANDS, time_commands),
)


def measure(trained: Path, data: Path | None, only: Sequence[str], sizes: Sequence[str]) -> Any:
    def is_chosen(part: Part, step: Any) -> bool:
        return not only or part.title in only or any(word in step.name for word in only)

    chosen = [(part, [step for step in part.steps if is_chosen(part, step)]) for part in PARTS]
    if not any(steps for _, steps in chosen):
        raise PaspError(f"No step is named like {', '.join(only)}. See docs/performance.md.")
    result: dict[str, Any] = {"stored": {}, "parts": {}, "failed": []}
    for size in sizes:
        with throwaway_home(SETTINGS) as home:
            _copy(trained, home)
            with connected() as (_, engine):
                result["stored"][size] = grow(engine, SCALES[size])
            (folder := home / "inputs").mkdir()
            inputs = Inputs(folder, data, SCALES[size])
            for part, steps in chosen:
                given = {step.name: _input_of(step) for step in steps}
                for name, timing in part.time(inputs, steps) if steps else ():
                    try:
                        cost = timing()
                    except Exception:  # the other steps' minutes are worth keeping
                        logging.exception("%s failed", name)
                        result["failed"].append(f"{name} ({size})")
                        continue
                    rows = result["parts"].setdefault(part.title, {})
                    rows.setdefault(name, {"input": given.get(name, "")})[size] = cost.figures()
                    print(size, name, cost.figures(), file=sys.stderr)
    return result


def _input_of(step: Any) -> str:
    sized = [
        SIZES[word] for word in dict.fromkeys([*step.name.split(), step.takes]) if word in SIZES
    ]
    return ", ".join(f"{count:,} {unit}" for count, unit in sized)


def _copy(trained: Path, home: Path) -> None:
    """Without its settings, which could name endpoints or another database."""
    if (trained / "postgres" / "postmaster.pid").exists():
        raise PaspError(f"{trained} is in use. Stop it with `pasp down`.")
    parts = [trained / name for name in ("postgres", "models", "secrets")]
    if not all(part.is_dir() for part in parts):
        raise PaspError(f"{trained} is no trained home with embedded servers. Leave --home out.")
    subprocess.run(["cp", "--archive", *parts, home], check=True)


def _train(home: Path, data: Path | None) -> Path:
    with throwaway_home({}) as own:
        inputs = Inputs(own, data, scale=1)
        rows = real_rows(data) if data else inputs.examples(inputs.size("ROWS"))
        run_pasp("run", "--data", inputs.table(rows), "--minutes", TRAINING_MINUTES)
        _copy(own, home)
    return home


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the reference run's files")
    parser.add_argument("--home", type=Path, help="a trained, stopped home to copy; else it trains")
    parser.add_argument(
        "--only", action="append", help="a table's title, or part of a row's name; repeatable"
    )
    parser.add_argument("--size", choices=SCALES, help="only this one")
    parser.add_argument("--page", type=Path, help="a Markdown page whose tables it replaces")
    arguments, began = parser.parse_args(), time.monotonic()
    sizes = [arguments.size] if arguments.size else list(SCALES)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every command would compile pasp anew
    try:
        with interruptible(), TemporaryDirectory(prefix="pasp-bench-") as folder:
            trained = arguments.home or _train(Path(folder), arguments.data)
            result = measure(trained, arguments.data, arguments.only or [], sizes)
        print(tables := as_markdown(result))
        print(json.dumps(result | {"seconds": round(time.monotonic() - began)}))
        if result["failed"]:
            raise PaspError(f"These steps failed, as shown above: {', '.join(result['failed'])}.")
        if arguments.page:
            paste(tables, arguments.page)
    except PaspError as error:
        raise SystemExit(f"Error: {error}") from error


if __name__ == "__main__":
    main()
