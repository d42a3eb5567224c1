"""Picks the class for a configuration or a model folder. Torch is imported only on use."""

import json
from collections.abc import Sequence
from pathlib import Path

from common.config import DefenderConfig
from common.domain.lineage import Lineage
from common.domain.response import Lesson
from common.models.protocols import MODEL_FILE, Trainable
from common.models.vision.settings import VisionSettings


def create_model(
    config: DefenderConfig, lineage: Lineage, lessons: Sequence[Lesson], seed: int
) -> Trainable:
    if config.kind == "vision":
        from common.models.vision.model import VisionDefender

        return VisionDefender.create(config.vision, lineage.policy, lineage.labels, seed)
    from common.models.compact.model import CompactDefender

    return CompactDefender.create(lineage.labels, lessons, seed, config.compact)


def is_vision(folder: Path) -> bool:
    return json.loads((folder / MODEL_FILE).read_bytes())["kind"] == "vision"


def load_model(folder: Path, runtime: VisionSettings | None = None) -> Trainable:
    """`runtime` says how a vision-language model is run here: its device and its limits."""
    if is_vision(folder):
        from common.models.vision.model import VisionDefender

        return VisionDefender.load(folder, runtime)
    from common.models.compact.model import CompactDefender

    return CompactDefender.load(folder)
