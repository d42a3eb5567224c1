"""Picks the class for a configuration or a model folder. Torch is imported only on use."""

import json
from collections.abc import Sequence
from pathlib import Path

from common.config import DefenderConfig
from common.domain.lineage import Lineage
from common.domain.response import Lesson
from common.models.protocols import MODEL_FILE, Trainable


def create_model(
    config: DefenderConfig, lineage: Lineage, lessons: Sequence[Lesson], seed: int
) -> Trainable:
    if config.kind == "vision":
        from common.models.vision.model import VisionDefender

        return VisionDefender.create(config.vision, lineage.policy, lineage.labels, seed)
    from common.models.compact.model import CompactDefender

    return CompactDefender.create(lineage.labels, lessons, seed)


def load_model(folder: Path) -> Trainable:
    if json.loads((folder / MODEL_FILE).read_bytes())["kind"] == "vision":
        from common.models.vision.model import VisionDefender

        return VisionDefender.load(folder)
    from common.models.compact.model import CompactDefender

    return CompactDefender.load(folder)
