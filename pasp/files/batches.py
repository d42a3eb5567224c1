"""A command's --data and --eval files as batches of examples."""

from collections.abc import Sequence
from pathlib import Path

from common.domain.policy import Policy
from common.readers.examples import read_examples
from common.readers.options import ReadOptions
from common.readers.roles import Origin
from common.store.importing import Batch


def read_batches(
    data: Sequence[Path] | None,
    evaluation: Sequence[Path] | None,
    policy: Policy,
    reading: ReadOptions,
) -> list[Batch]:
    files: dict[Origin, Sequence[Path]] = {"train": data or [], "eval": evaluation or []}
    return [
        Batch(path.name, origin, read_examples(path, policy, reading))
        for origin, paths in files.items()
        for path in paths
    ]
