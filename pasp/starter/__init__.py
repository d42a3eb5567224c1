"""The model-written, model-labelled rows that a first run trains on."""

from pathlib import Path

from sqlalchemy import Connection

from common.domain.example import STARTER_DATASET, Example
from common.readers.examples import read_examples
from common.readers.options import ReadOptions
from common.readers.policy_file import default_policy
from common.store.importing import Batch, ImportReport, import_examples


def starter_examples() -> list[Example]:
    policy, options = default_policy(), ReadOptions(encoding="utf-8")
    paths = sorted(Path(__file__).parent.glob("*.jsonl"))
    return [example for path in paths for example in read_examples(path, policy, options)]


def install_starter(db: Connection) -> ImportReport:
    """Stores the packaged rows that are not there yet."""
    return import_examples(db, [Batch(STARTER_DATASET, "starter", starter_examples())])
