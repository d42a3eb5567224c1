"""Where a version's forward passes run."""

from pathlib import Path

from common.config import Config
from common.models.loading import load_model
from common.models.protocols import Defender


def open_defender(config: Config, folder: Path) -> Defender:
    """The folder may be deleted as soon as this returns."""
    return load_model(folder, config.defender.vision)
