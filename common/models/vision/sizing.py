"""How much GPU memory a model needs, worked out from its configuration. It loads no weights."""

from dataclasses import dataclass

import torch
from torch import nn
from transformers import AutoConfig, AutoModelForImageTextToText

from common.models.vision.frontend import unloadable
from common.models.vision.model import _GPU_RECIPE
from common.models.vision.settings import VisionSettings

# In float32: the weight, its gradient, AdamW's two moments, and the frozen reference.
_BYTES_PER_ADAPTER_WEIGHT = 20
# Of one token, for each unit of width in each layer. It gives Qwen3.5-9B about 10 MB a token.
_ACTIVATION_BYTES = 80


@dataclass(frozen=True, slots=True)
class Sizing:
    weights: int
    weight_bytes: int
    adapter_weights: int
    activation_bytes: int

    @property
    def learner_bytes(self) -> int:
        adapter_bytes = _BYTES_PER_ADAPTER_WEIGHT * self.adapter_weights
        return self.weight_bytes + adapter_bytes + self.activation_bytes


def skeleton(name: str) -> nn.Module:
    """The model's modules, with shapes but no values."""
    try:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        with torch.device("meta"):
            return AutoModelForImageTextToText.from_config(config)
    except (OSError, ValueError) as error:
        raise unloadable(name, error) from error


def size_of(settings: VisionSettings, tokens_per_pass: int | None = None) -> Sizing:
    model = skeleton(settings.model)
    decoder = model.get_decoder()  # type: ignore[operator]
    linears = [module for module in decoder.modules() if isinstance(module, nn.Linear)]
    weights = sum(weight.numel() for weight in model.parameters())
    units = decoder.config.hidden_size * decoder.config.num_hidden_layers
    widening = 2 if settings.dtype == "float32" else 1
    tokens = tokens_per_pass or _GPU_RECIPE.tokens_per_pass or 0
    return Sizing(
        weights,
        2 * widening * weights,
        settings.lora_rank * sum(layer.in_features + layer.out_features for layer in linears),
        _ACTIVATION_BYTES * widening * units * tokens,
    )
