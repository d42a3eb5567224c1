"""Trains and measures variants in the experiment's own database, doing nothing twice."""

import json
import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from sqlalchemy import Connection, Engine

from common.config import Config, home_dir
from common.domain.example import Role
from common.domain.lineage import Phase, Run, Version
from common.domain.services import PLAYERS, SERVICES
from common.store import sources
from common.store.database import one_as
from common.store.model_files import ModelFiles
from common.store.runs import active_run, give_way, lineage_by_id
from common.store.tables import runs, versions
from common.store.versions import add_version, head_of
from pasp.experiments.isolation import environment_of
from pasp.experiments.measuring import Measuring, Subject, fingerprint, row_ids, yardstick
from pasp.experiments.variants import Model, Settings, Variant, changed
from pasp.local import services_running
from pasp.local.processes import wait_until
from pasp.local.workers import Supervisor, silent_services
from pasp.reporting.document import as_json, write_whole
from pasp.reporting.progress import follow
from services.coordinator import gate
from services.coordinator.planning import start_run

log = logging.getLogger(__name__)

Result = dict[str, Any]
# Measures a generative model's folder; the flag leaves its adapter off.
Extra = Callable[[Config, Engine, Path, bool], Result]

# What decides a model's weights, but for the attacker.
_LEARNING = {"seed", "starter_rows", "learner"}


class Bench:
    """`given` is the user's settings, and `config` those with the experiment's own servers."""

    def __init__(self, given: Settings, config: Config, engine: Engine, minutes: float) -> None:
        self._given, self._config, self._engine, self._minutes = given, config, engine, minutes
        self._home, self._running = home_dir(), ExitStack()
        self._workers: tuple[Settings, set[str], Supervisor] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.rest()

    def rest(self) -> None:
        self._running.close()
        self._workers = None

    def yardstick(self, variant: Variant) -> Result:
        return yardstick(self._configured(variant.settings(self._given, self._config)))

    def finished(self, variant: Variant, seed: int) -> Result | None:
        return _read(self._result_file(variant, seed))

    def run(self, variant: Variant, seed: int) -> None:
        """`seed` is that of training. Every evaluation has the configured one."""
        run, head = self._train(variant.model, seed)
        settings = variant.settings(self._given, self._config)
        with self._engine.connect() as db:
            subjects = [_subject(db, head, Role.TEST)]
            groups = sa.select(sa.func.sum(versions.c.groups))
            trained = db.scalar(groups.where(versions.c.lineage_id == run.lineage_id))
            # Unseen attackers have no say in the gate, and their model has been through it.
            if gated := head.generation > 0 and not variant.unseen_attackers:
                _, sft = self._train(variant.model.start, seed)
                subjects += [_subject(db, version, Role.GATE) for version in (head, sft)]
        config = self._configured(settings)
        measuring = Measuring(config, self._engine, subjects)
        if not measuring.done:
            own = settings if variant.unseen_attackers else self._working(variant.model, seed)
            measuring.finish(self._start(own, PLAYERS).check)
        decision = (
            gate.decide(measuring.trials(1), measuring.trials(2), config.gate) if gated else None
        )
        result = {
            "seed": seed,
            "attacker": yardstick(config)["attacker"],
            "played_seconds": run.played_seconds,
            "groups": trained,
            "gate": decision and {"promoted": decision[0], "reasons": decision[1]},
            "figures": measuring.figures(0),
        }
        write_whole(self._result_file(variant, seed), as_json(result))

    def finished_extra(self, name: str, model: Model, seed: int) -> Result | None:
        return _read(self._extra_file(name, model, seed))

    def run_extra(self, name: str, extra: Extra, model: Model, seed: int) -> None:
        _, head = self._train(model, seed)
        self.rest()  # the model is loaded here, and needs the workers' memory
        config = self._configured(self._training(model, seed))
        with ModelFiles(config).local_copy(head) as folder:
            result = extra(config, self._engine, folder, model.method == "base")
        write_whole(self._extra_file(name, model, seed), as_json(result))

    def _train(self, model: Model, seed: int) -> tuple[Run, Version]:
        key = self._key(model, seed)
        done = sa.select(runs).where(runs.c.variant == key, runs.c.phase == Phase.DONE)
        with self._engine.connect() as db:
            if run := one_as(Run, db, done):
                head = head_of(db, run.lineage_id)
                assert head is not None, "a run ends after SFT"
                return run, head
        sft = self._train(model.start, seed)[1] if model.plays else None
        with self._engine.begin() as db:
            if (run := active_run(db)) and run.variant != key:
                # Or the workers would go on with it, under this variant's settings.
                give_way(db, run.id, "Another variant")
                run = None
        workers = self._start(self._working(model, seed), SERVICES)
        # Their start must not count as play.
        while not wait_until(lambda: not silent_services(), 0.5):
            workers.check()
        run = run or self._begin(key, self._configured(self._training(model, seed)), sft)
        follow(self._engine, run.id, workers.check)
        return self._train(model, seed)

    def _begin(self, key: str, config: Config, sft: Version | None) -> Run:
        with self._engine.begin() as db:
            run = start_run(db, config, self._minutes if sft else 0, endless=False, variant=key)
            if sft:
                # An SFT version's files are never deleted, so lineages can share them.
                shared = asdict(sft) | {"lineage_id": run.lineage_id}
                add_version(db, **{name: own for name, own in shared.items() if name != "id"})
        return run

    def _start(self, settings: Settings, services: Sequence[str]) -> Supervisor:
        if (
            self._workers is None
            or self._workers[0] != settings
            or set(services) - self._workers[1]
        ):
            self.rest()
            self._running.enter_context(environment_of(self._home, settings))
            running = services_running(self._config, endless=False, services=services)
            self._workers = settings, set(services), self._running.enter_context(running)
        return self._workers[2]

    def _working(self, model: Model, seed: int) -> Settings:
        """Methods and strategies travel with lineages and jobs, so variants share workers."""
        return self._training(model.start, seed)

    def _training(self, model: Model, seed: int) -> Settings:
        return changed(model.settings(self._given, self._config), {"seed": seed})

    def _configured(self, settings: Settings) -> Config:
        servers = {name: getattr(self._config, name) for name in ("database_url", "broker_url")}
        with environment_of(self._home, settings):
            return Config(**servers)

    def _key(self, model: Model, seed: int) -> str:
        """Changes with whatever would train another model."""
        config = self._configured(self._training(model, seed))
        learning = config.model_dump(mode="json", include=_LEARNING), config.defender.name
        if not model.plays:
            return fingerprint(learning)
        play = config.model_dump(
            mode="json",
            include={"attacker": True, "judge": True, "coordinator": True}
            | {"defender": {"group_size"}},
            exclude={"attacker": {"eval_attempts", "evaluated"}}
            | {"coordinator": {"evaluated_per_label", "attacked_per_category"}},
        )
        return fingerprint(learning, play, self._minutes)

    def _result_file(self, variant: Variant, seed: int) -> Path:
        name = fingerprint(self._key(variant.model, seed), self.yardstick(variant))
        return self._home / "results" / f"{name}.json"

    def _extra_file(self, name: str, model: Model, seed: int) -> Path:
        return self._home / "results" / f"{fingerprint(self._key(model, seed), name)}.json"


def _read(file: Path) -> Result | None:
    return json.loads(file.read_bytes()) if file.exists() else None


def _subject(db: Connection, version: Version, role: Role) -> Subject:
    rows = sources.rows_for(db, lineage_by_id(db, version.lineage_id), role)
    return Subject(version, row_ids(db, rows), for_gate=role is Role.GATE)
