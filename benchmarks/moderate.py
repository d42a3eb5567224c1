"""The moderator on two cores: files against BERT, HTTP load, scale and version swaps."""

import argparse
import json
import logging
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

from benchmarks.data import eval_files, training_files
from benchmarks.moderating import files, live, scale, swaps, traffic
from benchmarks.moderating.corpus import load_corpus
from benchmarks.moderating.pipeline import FINE_TUNING_SAMPLES
from benchmarks.moderating.programs import PASP, run
from common.domain.word_lists import WordLists
from common.errors import PaspError
from services.defender.release import read_release
from services.defender.releasing import commit_release

PARTS = ("files", "f1", "http", "scale", "swaps", "live")
CORES = 2


def measure(arguments: argparse.Namespace, scratch: Path) -> dict[str, Any]:
    corpus = load_corpus(arguments.data)
    home = arguments.home or _train(arguments.data, arguments.minutes, scratch / "trained")
    model = _export(home, "champion", scratch)
    parts: dict[str, Callable[[], dict[str, Any]]] = {
        "files": lambda: files.speed(corpus, model, scratch, arguments.rows),
        "f1": lambda: files.quality(corpus, model, scratch, arguments.bert_samples),
        "http": lambda: traffic.measure(corpus, model, arguments.requests),
        "scale": lambda: scale.measure(corpus, model, scratch, arguments.huge_rows),
        "swaps": lambda: swaps.measure(corpus, [_export(home, "sft", scratch), model]),
        "live": lambda: live.measure(
            corpus, [_export(home, "sft", scratch), model], arguments.requests
        ),
    }
    figures: dict[str, Any] = dict.fromkeys(("file_speedup", "requests_per_s", "p99_ms"))
    for name in arguments.only:
        found = parts[name]()
        print(f"{name}: {json.dumps(found)}", file=sys.stderr)
        figures |= found
    return figures | {"real_texts": len(corpus.texts)}


def _train(data: Path | None, minutes: float, home: Path) -> Path:
    given = [f"--data={path}" for path in training_files(data)] if data else []
    given += [f"--eval={path}" for path in eval_files(data)] if data else []
    run(*PASP, "run", *given, "--minutes", minutes, home=home)
    return home


def _export(home: Path, version: str, scratch: Path) -> Path:
    """With lists off. Exporting only reads the home's database."""
    folder = scratch / version
    if folder.exists():
        return folder
    run(*PASP, "export", folder, "--version", version, home=home)
    commit_release(replace(read_release(folder), lists=WordLists()), folder)
    return folder


def _isolate(home: Path) -> None:
    """No configured database, key or limit may reach what the benchmark starts."""
    for name in list(os.environ):
        if name.startswith("PASP_") and name != "PASP_CACHE":
            del os.environ[name]
    os.environ["PASP_HOME"] = str(home)
    if psutil.LINUX:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the reference run's files; else the starter")
    parser.add_argument("--minutes", type=float, default=1, help="of self-play")
    parser.add_argument("--home", type=Path, help="a finished run on the same data, to reuse")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rows", type=int, default=20_000, help="for files")
    parser.add_argument("--bert-samples", type=int, default=FINE_TUNING_SAMPLES, help="for f1")
    parser.add_argument("--requests", type=int, default=10_000, help="for http")
    parser.add_argument("--huge-rows", type=int, default=1_000_000, help="for scale")
    arguments = parser.parse_args()
    if min(arguments.rows, arguments.bert_samples, arguments.requests, arguments.huge_rows) < 10:
        parser.error("each size must be at least 10")
    if arguments.home and not arguments.home.is_dir():
        parser.error(f"{arguments.home} is not the home of a run")
    return arguments


def main() -> None:
    arguments = _arguments()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("benchmarks").setLevel(logging.INFO)
    with tempfile.TemporaryDirectory(prefix="pasp-bench-") as scratch:
        _isolate(Path(scratch) / "home")
        try:
            print(json.dumps(measure(arguments, Path(scratch))))
        except PaspError as error:
            sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
