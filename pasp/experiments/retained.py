"""Retained ability: accuracy on general benchmarks, through lm-evaluation-harness."""

import logging
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from common.config import Config
from common.errors import PaspError
from common.rates import wilson_interval
from pasp.experiments.generative import require_generative

log = logging.getLogger(__name__)

TASKS = ("hellaswag", "arc_challenge", "mmlu", "cmmlu")
BATCH_SIZE = 8
# The harness's name for plain accuracy without an answer filter.
_ACCURACY = "acc,none"
_NORMALISED = "acc_norm,none"


def check_tasks(tasks: Sequence[str]) -> None:
    """Each is a task or a group of the harness, or the path of a task's YAML file."""
    if not all(map(find_spec, ("lm_eval", "accelerate", "peft"))):
        raise PaspError(
            "Retained ability is measured by lm-evaluation-harness, which is not installed. "
            "Install pasp with its retained extra."
        )
    manager = _manager_for(tasks)
    known = {*manager.all_subtasks, *manager.all_groups}
    if unknown := [task for task in tasks if task not in known and not _is_file(task)]:
        raise PaspError(
            f"The harness has no task or group called {', '.join(unknown)}. "
            f"Give one such as {', '.join(TASKS)}, or the path of a task's .yaml file."
        )


def retained_figures(
    config: Config,
    folder: Path,
    tasks: Sequence[str] = TASKS,
    limit: int | None = None,
    *,
    base: bool = False,
) -> dict[str, Any]:
    """Of the version in `folder` or, with `base`, of its model without the adapter."""
    require_generative(folder, "Retained ability")
    check_tasks(tasks)
    from lm_eval import simple_evaluate
    from lm_eval.models.huggingface import HFLM

    from common.models.vision.adapters import Adapter
    from common.models.vision.card import Card

    card, manager = Card.read(folder).run_with(config.defender.vision), _manager_for(tasks)
    figures = {}
    with redirect_stdout(sys.stderr):
        loaded = [_load(manager, task) for task in dict.fromkeys(tasks)]
        # Not the harness's own `peft` option: it loads the text model alone, which the
        # adapter's keys do not fit. A new adapter changes nothing, so that is the base model.
        adapter = Adapter(card)
        if not base:
            adapter.load(folder)
        model = HFLM(
            adapter.base.model, backend="causal", tokenizer=card.base_model, batch_size=BATCH_SIZE
        )
        for name, task in loaded:
            log.info("Measuring %s on %s.", "the base model" if base else "the version", name)
            with adapter.active():
                results = simple_evaluate(
                    model,
                    tasks=[task],
                    task_manager=manager,
                    limit=limit,
                    bootstrap_iters=0,
                    log_samples=False,
                )
            figures[name] = _accuracy(name, results["results"].get(name, {}))
    return {
        "base_model": card.base_model,
        "harness": metadata.version("lm_eval"),
        "limit": limit,
        "tasks": figures,
    }


def _is_file(task: str) -> bool:
    return task.endswith(".yaml") and Path(task).is_file()


def _manager_for(tasks: Sequence[str]) -> Any:
    return _manager(not all(map(_is_file, tasks)))


@cache
def _manager(with_built_in_tasks: bool) -> Any:
    """Indexing the built-in tasks reads over ten thousand files."""
    from lm_eval.tasks import TaskManager

    return TaskManager(include_defaults=with_built_in_tasks)


def _load(manager: Any, task: str) -> tuple[str, Any]:
    """The task or group with its name and data, before the model takes minutes to load."""
    try:
        loaded = manager.load([task])
        return next(iter((loaded["groups"] or loaded["tasks"]).items()))
    except Exception as error:  # the harness lets the errors of YAML, datasets and HTTP through
        reason = str(error).partition("\n")[0]
        raise PaspError(
            f"The harness could not load {task} ({type(error).__name__}: {reason}). Check the "
            "task, and that its data set is on the Hugging Face Hub or in its local cache."
        ) from error


def _accuracy(name: str, result: dict[str, Any]) -> dict[str, Any]:
    if _ACCURACY not in result:
        raise PaspError(f"{name} reports no accuracy. Choose a task whose metrics include acc.")
    accuracy, samples = float(result[_ACCURACY]), result["sample_len"]
    return {
        "metric": "acc",
        "accuracy": accuracy,
        "interval": wilson_interval(accuracy, samples),
        "samples": samples,
        "length_normalised": float(result[_NORMALISED]) if _NORMALISED in result else None,
    }
