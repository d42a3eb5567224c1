"""One copy of the base weights in a process, and the LoRA adapters that take turns on it."""

import logging
import re
import threading
import uuid
import weakref
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from peft import (
    LoraConfig,
    get_peft_model,
    get_peft_model_state_dict,
    set_peft_model_state_dict,
)
from peft.tuners.lora import Linear as LoraLinear
from peft.utils import SAFETENSORS_WEIGHTS_NAME
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.functional import linear
from transformers import AutoModelForImageTextToText

from common.errors import PaspError
from common.models.vision.attention import attend_over_trees
from common.models.vision.card import Card
from common.models.vision.frontend import unloadable
from common.models.vision.hardware import check_recurrent_kernels, choose_device, choose_dtype
from common.models.vision.kernels import Kernels, fuse

log = logging.getLogger(__name__)

# Each model type with the decoder whose layers the shared forward pass is tested against.
SHARED_ARCHITECTURES = {
    ("qwen3_5", "qwen3_5_text"),
    ("qwen2_vl", "qwen2_vl_text"),
    ("qwen2_5_vl", "qwen2_5_vl_text"),
    ("glm4v", "glm4v_text"),
    ("glm46v", "glm4v_text"),
    ("idefics3", "llama"),
    ("smolvlm", "llama"),
}


class Base:
    """The frozen model. Which adapter is active is state, so callers hold `using`."""

    def __init__(self, name: str, device: torch.device, dtype: torch.dtype) -> None:
        try:
            # The ForConditionalGeneration class: vLLM ignores adapter keys saved from any other.
            self.model: Any = AutoModelForImageTextToText.from_pretrained(
                name, dtype=dtype, device_map=device
            )
        except (OSError, ValueError, SafetensorError) as error:
            raise unloadable(name, error) from error
        self.device = device
        self.decoder = self.model.get_decoder()
        layer_types = set(getattr(self.decoder.config, "layer_types", None) or ())
        if "linear_attention" in layer_types and device.type == "cuda":
            check_recurrent_kernels(torch.cuda.get_device_capability(device)[0])
        architecture = self.model.config.model_type, self.decoder.config.model_type
        self.shares = (
            architecture in SHARED_ARCHITECTURES and "sliding_attention" not in layer_types
        )
        self.kernels = fuse(self.decoder) if self.shares and device.type == "cuda" else Kernels()
        if self.shares:
            attend_over_trees(self.decoder)
        else:
            log.warning(
                "The architecture of %s (%s, %s) takes the plain path: every response is computed "
                "with its whole prompt, which is many times slower.",
                name,
                *architecture,
            )
        # The vision tower is frozen, so all adapters share what it made of a page.
        self.page_features: OrderedDict[bytes, torch.Tensor] = OrderedDict()
        self.peft: Any = None
        self._targets = self._language_model_linears()
        self._lock = threading.RLock()
        self._active = ""
        self._trained: dict[str, list[nn.Parameter]] = {}
        self._dropped: list[str] = []
        self.checkpoint_options: dict[str, Any] = {
            "use_reentrant": False,
            "context_fn": self._checkpoint_contexts,
        }
        if not self.shares and self.decoder.supports_gradient_checkpointing:
            self.decoder.activation_checkpointing_enable(self.checkpoint_options)
            self.decoder.disable_input_require_grads()

    def add(self, owner: object, rank: int, alpha: int, seed: int) -> str:
        """A new frozen adapter, which is deleted once `owner` is gone."""
        # peft finds an adapter's weights by substring, so no name may contain another.
        name = f"a{uuid.uuid4().hex}"
        config = LoraConfig(
            r=rank, lora_alpha=alpha, lora_dropout=0.0, target_modules=self._targets
        )
        with self._lock, torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            if self.peft is None:
                self.peft = get_peft_model(self.model, config, adapter_name=name)
                self._take_over_lora_layers()
            else:
                self.peft.add_adapter(name, config)
            self._tidy(name)
        # Only noted, because the garbage collector may call this in the middle of a pass.
        weakref.finalize(owner, self._dropped.append, name)
        return name

    def unfreeze(self, name: str) -> list[nn.Parameter]:
        with self._lock:
            if name not in self._trained:
                weights = self.model.named_parameters()
                self._trained[name] = [w.requires_grad_() for key, w in weights if name in key]
            return self._trained[name]

    def is_frozen(self, name: str) -> bool:
        return name not in self._trained

    @contextmanager
    def using(self, name: str) -> Iterator[None]:
        with self._lock:
            if self._dropped:
                self._tidy(name)
            self._active = name
            yield

    def _tidy(self, kept: str) -> None:
        """Deletes the dropped adapters, and freezes all that are not in training."""
        self.peft.set_adapter(kept, inference_mode=True)
        for dropped in [other for other in self._dropped if other != kept]:
            self._dropped.remove(dropped)
            self._trained.pop(dropped, None)
            self.peft.delete_adapter(dropped)
        for weights in self._trained.values():
            for weight in weights:
                weight.requires_grad_()

    def _take_over_lora_layers(self) -> None:
        """peft's forward pass scales and adds in passes of their own, and multiplies in float32.

        It also visits every module to switch adapters, which a step does twice in each pass.
        """
        for layer in self.decoder.modules():
            if isinstance(layer, LoraLinear):
                layer.forward = partial(self._adapted, layer)  # type: ignore[method-assign]

    def _adapted(self, layer: Any, hidden: Tensor) -> Tensor:
        name, tokens = self._active, hidden.flatten(0, -2)
        # LoRA weights stay float32 for the optimiser.
        down, up = (side[name].weight.to(hidden.dtype) for side in (layer.lora_A, layer.lora_B))
        output = layer.base_layer(tokens)
        output.addmm_(linear(tokens, down) * layer.scaling[name], up.T)
        return output.unflatten(0, hidden.shape[:-1])

    def _checkpoint_contexts(self) -> tuple[AbstractContextManager, AbstractContextManager]:
        # By the time that a layer is recomputed, the reference may have become active.
        return nullcontext(), self.using(self._active)

    def _language_model_linears(self) -> str:
        """All of them, so that layers which vLLM fuses are always adapted together."""
        path = next(key for key, module in self.model.named_modules() if module is self.decoder)
        modules = self.decoder.named_modules()
        names = {key.rpartition(".")[2] for key, module in modules if isinstance(module, nn.Linear)}
        return rf"{re.escape(path)}\..*\.({'|'.join(sorted(names))})"


class _Bases:
    """The base that was asked for last stays loaded; others stay while an adapter uses them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loaded: weakref.WeakValueDictionary[tuple, Base] = weakref.WeakValueDictionary()
        self._latest: Base | None = None

    def get(self, card: Card) -> Base:
        device = choose_device(card.settings)
        key = (card.base_model, device, choose_dtype(card.settings, device))
        with self._lock:
            self._latest = self._loaded[key] = self._loaded.get(key) or Base(*key)
            return self._latest


_bases = _Bases()


class Adapter:
    """One version's weights. They are frozen until `parameters` is called."""

    def __init__(self, card: Card, seed: int = 0) -> None:
        self.base = _bases.get(card)
        self._name = self.base.add(self, card.settings.lora_rank, card.settings.lora_alpha, seed)

    @property
    def frozen(self) -> bool:
        return self.base.is_frozen(self._name)

    def active(self) -> AbstractContextManager[None]:
        return self.base.using(self._name)

    def parameters(self) -> list[nn.Parameter]:
        return self.base.unfreeze(self._name)

    def save(self, folder: Path) -> None:
        # peft's own `save_pretrained` would put a named adapter in a subfolder.
        with self.active():
            weights = {key: weight.cpu() for key, weight in self._weights().items()}
            config = replace(self.base.peft.peft_config[self._name], inference_mode=True)
        save_file(weights, folder / SAFETENSORS_WEIGHTS_NAME, metadata={"format": "pt"})
        config.save_pretrained(str(folder))

    def load(self, folder: Path) -> None:
        path = folder / SAFETENSORS_WEIGHTS_NAME
        try:
            weights = load_file(path)
        except (OSError, SafetensorError) as error:
            raise PaspError(f"Cannot read {path}: {error}. Export the version again.") from error
        with self.active():
            # peft skips keys that it does not know, which would leave the base model answering.
            if _shapes(weights) != _shapes(self._weights()):
                raise PaspError(
                    f"The adapter in {folder} does not fit its base model. "
                    "Restore the base model that it was trained on, or export the version again."
                )
            set_peft_model_state_dict(self.base.peft, weights, adapter_name=self._name)

    def _weights(self) -> dict[str, torch.Tensor]:
        return get_peft_model_state_dict(
            self.base.peft, adapter_name=self._name, save_embedding_layers=False
        )


def _shapes(weights: dict[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {key: weight.shape for key, weight in weights.items()}
