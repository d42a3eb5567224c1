"""A compact model's folder. It holds all that serving needs: no fonts and no download."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
import safetensors.torch
from torch import Tensor

from common.models.compact.filler import Filler
from common.models.compact.settings import CompactSettings
from common.models.compact.speller import Spelling
from common.models.compact.vocabulary import Vocabulary
from common.models.compact.written import WrittenReader
from common.models.protocols import MODEL_FILE

WEIGHTS_FILE = "weights.safetensors"
TABLES_FILE = "tables.safetensors"
WRITTEN_FILE = "written.safetensors"
SPELLING_FILE = "spelling.safetensors"
FILLER_FILE = "filler.safetensors"


def write(
    folder: Path, vocabulary: Vocabulary, labels: Sequence[str], weights: Mapping[str, Tensor]
) -> None:
    from common.models.compact.tables import EMBEDDINGS_FROM, RENDERER

    fields = _fields(vocabulary)
    written, settings = _fields(fields.pop("written")), fields.pop("settings")
    if spelling := fields.pop("spelling"):
        (folder / SPELLING_FILE).write_bytes(safetensors.numpy.save(_fields(spelling)))
    tables = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    description = {
        "kind": "compact",
        "base_model": EMBEDDINGS_FROM,
        "renderer": RENDERER,
        "labels": labels,
        "spelling": spelling is not None,
        "settings": settings.model_dump(),
        "vocabulary": {name: value for name, value in fields.items() if name not in tables},
    }
    (folder / MODEL_FILE).write_bytes(msgspec.json.encode(description))
    (folder / TABLES_FILE).write_bytes(safetensors.numpy.save(tables))
    (folder / WRITTEN_FILE).write_bytes(safetensors.numpy.save(written))
    (folder / WEIGHTS_FILE).write_bytes(safetensors.torch.save(dict(weights)))


def read_vocabulary(folder: Path) -> tuple[Vocabulary, list[str]]:
    """With the labels."""
    description = msgspec.json.decode((folder / MODEL_FILE).read_bytes())
    fields = description["vocabulary"] | safetensors.numpy.load_file(folder / TABLES_FILE)
    written = WrittenReader(**safetensors.numpy.load_file(folder / WRITTEN_FILE))
    settings = CompactSettings(**description["settings"])
    if description.get("spelling"):
        fields["spelling"] = Spelling(**safetensors.numpy.load_file(folder / SPELLING_FILE))
    return Vocabulary(**fields, written=written, settings=settings), description["labels"]


def read_weights(folder: Path) -> dict[str, Tensor]:
    return safetensors.torch.load_file(folder / WEIGHTS_FILE)


def write_filler(folder: Path, filler: Filler) -> None:
    (folder / FILLER_FILE).write_bytes(safetensors.numpy.save(_fields(filler)))


def read_filler(folder: Path) -> Filler:
    if not (folder / SPELLING_FILE).exists():
        return Filler()
    return Filler(**safetensors.numpy.load_file(folder / FILLER_FILE))


def _fields(record: Vocabulary | WrittenReader | Spelling | Filler) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record.__dataclass_fields__}
