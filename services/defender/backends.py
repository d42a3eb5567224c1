"""Where a version's forward passes run."""

from pathlib import Path

from common.config import Config
from common.models.loading import is_vision, load_model
from common.models.protocols import Defender


def open_defender(config: Config, folder: Path) -> Defender:
    """The folder may be deleted as soon as this returns."""
    if config.defender.vllm.urls and is_vision(folder):
        from services.defender.vllm.defender import VllmDefender

        defender = VllmDefender(config.defender, folder)
        defender.adapter.load_everywhere()
        return defender
    return load_model(folder, config.defender.vision)
