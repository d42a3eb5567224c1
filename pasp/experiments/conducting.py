"""One experiment from start to end: its rows, each variant and seed, and the report."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
from filelock import FileLock, Timeout
from sqlalchemy import Engine

from common.config import Config
from common.domain.example import Role
from common.domain.policy import Policy
from common.errors import PaspError
from common.store import sources
from common.store.importing import Batch, import_examples
from common.store.policies import set_policy
from common.store.runs import lineage_by_id
from pasp.commands.pausing import stopping_when_paused
from pasp.commands.setup import prepare_database
from pasp.experiments.bench import Bench, Extra
from pasp.experiments.isolation import environment_of, portable_settings
from pasp.experiments.measuring import fingerprint, row_ids, yardstick
from pasp.experiments.tables import Report, all_sections, summarised
from pasp.experiments.variants import VARIANTS
from pasp.local import connected
from pasp.reporting.document import prepare_folder, write_document, write_whole
from pasp.reporting.progress import resumable
from services.coordinator.planning import start_run

log = logging.getLogger(__name__)

STATE_FOLDER = "state"
EXTRAS = ("brands", "retained")
_GENERATIVE_ONLY = "it applies to generative defenders only"


class Measure(NamedTuple):
    """`key` changes with its inputs."""

    key: str
    take: Extra


@dataclass(frozen=True)
class Experiment:
    policy: Policy
    batches: Sequence[Batch]
    variants: Sequence[str]
    minutes: float
    seeds: Sequence[int]
    extras: Mapping[str, Measure]


def extras_for(config: Config, brands: Path | None, retained: bool) -> dict[str, Measure]:
    """Checks them now, and not after hours of training."""
    if (brands or retained) and config.defender.kind == "compact":
        option = "--brands" if brands else "--retained"
        raise PaspError(f'Drop {option}, or set defender.kind to "vision": {_GENERATIVE_ONLY}.')
    extras = {}
    if brands:
        from common.readers.brand_variants import read_brand_variants
        from pasp.experiments.brands import brand_figures, check_brands

        check_brands(config)
        rows = read_brand_variants(brands)
        extras["brands"] = Measure(
            fingerprint(msgspec.to_builtins(rows)),
            lambda own, engine, folder, base: brand_figures(own, engine, folder, rows, base=base),
        )
    if retained:
        from pasp.experiments.retained import TASKS, check_tasks, retained_figures

        check_tasks(TASKS)
        extras["retained"] = Measure(
            fingerprint(TASKS),
            lambda own, _, folder, base: retained_figures(own, folder, TASKS, base=base),
        )
    return extras


def conduct(experiment: Experiment, config: Config, folder: Path) -> Report:
    given = portable_settings(config)
    names = [name for name in experiment.variants if not VARIANTS[name].obstacle(config)]
    # Seed by seed, so that the first whole table comes early.
    steps = [(name, seed) for seed in experiment.seeds for name in names]
    with (
        _own_home(folder) as home,
        environment_of(home, given),
        resumable(),
        connected() as (config, engine),
        Bench(given, config, engine, experiment.minutes) as bench,
    ):
        _store_rows(experiment, config, engine, home)

        def write() -> Report:
            report = _report(experiment, config, bench)
            write_document(folder, "experiment", all_sections(report), report)
            return report

        for number, (name, seed) in enumerate(steps, 1):
            variant = VARIANTS[name]
            kept = bench.finished(variant, seed)
            place = f"[{number}/{len(steps)}] {variant.title}, seed {seed}"
            log.info("%s%s", place, ": kept from an earlier start." if kept else "")
            if not kept:
                bench.run(variant, seed)
                write()
            for key, take in experiment.extras.values() if variant.baseline == "sft" else ():
                if not bench.finished_extra(key, variant.model, seed):
                    with stopping_when_paused():
                        bench.run_extra(key, take, variant.model, seed)
                    write()
        return write()


@contextmanager
def _own_home(folder: Path) -> Iterator[Path]:
    prepare_folder(folder)
    home = folder.absolute() / STATE_FOLDER
    lock_file = home / "experiment.lock"
    if home.exists() and any(home.iterdir()) and not (home / "results").is_dir():
        raise PaspError(f"{home} holds other files. Give another folder as --report.")
    home.mkdir(mode=0o700, exist_ok=True)
    (home / "results").mkdir(exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(lock_file, blocking=False))
        except Timeout as error:
            raise PaspError(
                f"An experiment is running in {folder}. Give another folder."
            ) from error
        yield home


def _store_rows(experiment: Experiment, config: Config, engine: Engine, home: Path) -> None:
    """Once, so that every variant has the same rows, roles and reference intents."""
    inputs = msgspec.to_builtins((experiment.policy, experiment.batches))
    stamp = fingerprint(inputs, config.starter_rows, yardstick(config)["judge"])
    if (record := home / "inputs").exists():
        if record.read_text() != stamp:
            raise PaspError(
                f"{home.parent} holds an experiment with other rows, another policy or another "
                "judge. Give the same ones, or another folder as --report."
            )
        return
    with engine.begin() as db:
        set_policy(db, experiment.policy)
        prepare_database(db)
        notices = import_examples(db, experiment.batches).notices() if experiment.batches else []
        # A dry run, while an error still takes the import back and leaves the folder free.
        with db.begin_nested() as trying:
            lineage = lineage_by_id(db, start_run(db, config, 0, endless=False).lineage_id)
            if not row_ids(db, sources.rows_for(db, lineage, Role.TEST)):
                raise PaspError(
                    "No row is left to measure on. Give more --data, or an --eval file."
                )
            trying.rollback()
    write_whole(record, stamp)
    for notice in notices:
        log.info("%s", notice)


def _report(experiment: Experiment, config: Config, bench: Bench) -> Report:
    """Of all that is finished under these settings, whichever start asked for it."""
    results, not_run = {}, {}
    for name, variant in VARIANTS.items():
        obstacle = variant.obstacle(config)
        found = [] if obstacle else [bench.finished(variant, seed) for seed in experiment.seeds]
        results[name] = [result for result in found if result]
        if not results[name]:
            waiting = (
                "its turn has not come" if name in experiment.variants else "--only left it out"
            )
            not_run[name] = obstacle or waiting
    extras = {}
    for extra in EXTRAS:
        if measure := experiment.extras.get(extra):
            by_variant = {
                name: [bench.finished_extra(measure.key, v.model, s) for s in experiment.seeds]
                for name, v in VARIANTS.items()
                if v.baseline == "sft" and results[name]
            }
            extras[extra] = {n: [*filter(None, own)] for n, own in by_variant.items() if any(own)}
        if not extras.get(extra):
            waiting = "its turn has not come" if measure else f"--{extra} was not given"
            not_run[extra] = _GENERATIVE_ONLY if config.defender.kind == "compact" else waiting
    return {
        "defender": config.defender.vision.model if config.defender.kind == "vision" else "compact",
        **bench.yardstick(VARIANTS["sft"]),
        "policy": experiment.policy.version,
        "budgets": msgspec.to_builtins(experiment.policy.budgets),
        "minutes": experiment.minutes,
        "seeds": list(experiment.seeds),
        "variants": summarised(results),
        **extras,
        "not_run": not_run,
    }
