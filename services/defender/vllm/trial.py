"""Tries a replica's adapter routes with a blank adapter, before any version has been trained."""

from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from peft import LoraConfig
from peft.utils import SAFETENSORS_WEIGHTS_NAME
from safetensors.torch import save_file

from common.config import DefenderConfig
from common.models.vision.sizing import skeleton
from services.defender.vllm.fleet import fleet_of
from services.defender.vllm.server import Input, Server
from services.defender.vllm.shelf import Shelf

_IDS = (1, 2, 3)


def try_adapter(config: DefenderConfig, server: Server) -> None:
    """Raises what a real adapter would: for a flag, the rank, the key or the shared folder."""
    server.models()
    shelf = Shelf(config.vllm)
    with TemporaryDirectory(prefix="pasp-trial-") as folder:
        _write_blank(config.vision.model, config.vision.lora_rank, Path(folder))
        name, holder = shelf.hold(Path(folder))
    try:
        with holder:
            server.load(name, shelf.server_path(name))
            server.score(name, Input(_IDS, _IDS, (), 0), _IDS)
    finally:
        shelf.retire_unheld(fleet_of(config.vllm).unload)


def _write_blank(model_name: str, rank: int, folder: Path) -> None:
    model = skeleton(model_name)
    own = set(model.get_decoder().modules())  # type: ignore[operator]
    *_, (path, layer) = (
        (path, module)
        for path, module in model.named_modules()
        if module in own and isinstance(module, torch.nn.Linear)
    )
    weights = {
        f"base_model.model.{path}.lora_A.weight": torch.zeros(rank, layer.in_features),
        f"base_model.model.{path}.lora_B.weight": torch.zeros(layer.out_features, rank),
    }
    save_file(weights, folder / SAFETENSORS_WEIGHTS_NAME)
    LoraConfig(r=rank, target_modules=[path.rpartition(".")[2]]).save_pretrained(str(folder))
