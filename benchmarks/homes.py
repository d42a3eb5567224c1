"""A throwaway home, so that no deployment's data, jobs or endpoints take part in a benchmark."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import Engine

from benchmarks.data import training_files
from common.readers.examples import read_examples
from common.readers.policy_file import default_policy
from common.store.importing import Batch, import_examples
from common.store.policies import set_policy
from pasp.starter import starter_examples


def variables_for(settings: Mapping[str, Any]) -> dict[str, str]:
    """The environment that gives these sections of the configuration."""
    return {
        f"PASP_{name.upper()}": value if isinstance(value, str) else json.dumps(value)
        for name, value in settings.items()
    }


@contextmanager
def throwaway_home(settings: Mapping[str, Any], kept: tuple[str, ...] = ()) -> Iterator[Path]:
    """Of the user's variables, only those that start as one of `kept` count."""
    before = dict(os.environ)
    with TemporaryDirectory(prefix="pasp-bench-") as home:
        for name in before:
            if name.startswith("PASP_") and not name.startswith(("PASP_CACHE", *kept)):
                del os.environ[name]
        os.environ.update(variables_for(settings), PASP_HOME=home)
        try:
            yield Path(home)
        finally:
            os.environ.clear()
            os.environ.update(before)


def store_rows(engine: Engine, data: Path | None, every: int = 1) -> None:
    """The default policy, and one in `every` rows of the training files or the starter corpus."""
    policy = default_policy()
    found = {p.name: read_examples(p, policy) for p in training_files(data)} if data else {}
    found = found or {"rows": starter_examples()}
    with engine.begin() as db:
        set_policy(db, policy)
        import_examples(db, [Batch(name, "train", rows[::every]) for name, rows in found.items()])
