"""One copy of the base weights in a process, and the LoRA adapters that take turns on it."""

import re
import threading
import uuid
import weakref
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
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
from torch import nn
from transformers import AutoModelForImageTextToText

from common.errors import PaspError
from common.models.vision.card import Card
from common.models.vision.frontend import unloadable
from common.models.vision.hardware import check_recurrent_kernels, choose_device, choose_dtype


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
        self.attention_only = layer_types <= {"full_attention"}
        if "linear_attention" in layer_types and device.type == "cuda":
            check_recurrent_kernels(torch.cuda.get_device_capability(device)[0])
        # The vision tower is frozen, so all adapters share what it made of a page.
        self.page_features: OrderedDict[bytes, torch.Tensor] = OrderedDict()
        self.peft: Any = None
        self._targets = self._language_model_linears()
        self._lock = threading.RLock()
        self._active = ""
        self._trained: dict[str, list[nn.Parameter]] = {}
        self._dropped: list[str] = []
        # It applies only while the decoder is in training mode.
        self.decoder.activation_checkpointing_enable(
            {"use_reentrant": False, "context_fn": self._checkpoint_contexts}
        )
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
                self._multiply_in_base_dtype()
            else:
                self.peft.add_adapter(name, config)
            self._activate(name)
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
            if name != self._active or self._dropped:
                self._activate(name)
            yield

    def _activate(self, name: str) -> None:
        self.peft.set_adapter(name, inference_mode=True)
        self._active = name
        for dropped in [other for other in self._dropped if other != name]:
            self._dropped.remove(dropped)
            self._trained.pop(dropped, None)
            self.peft.delete_adapter(dropped)
        # Switching froze everything, and a graph that awaits its backward pass would get no
        # gradients.
        for weights in self._trained.values():
            for weight in weights:
                weight.requires_grad_()

    def _multiply_in_base_dtype(self) -> None:
        """LoRA weights stay float32 for the optimiser, but multiplying in it doubles a step.

        Autocast over the whole model would also round what recurrent layers keep in float32.
        """
        if self.model.dtype == torch.float32:
            return
        for layer in self.decoder.modules():
            if isinstance(layer, LoraLinear):
                autocast = torch.autocast(self.device.type, self.model.dtype, cache_enabled=False)
                layer.cast_input_dtype_enabled = False
                layer.forward = autocast(layer.forward)  # type: ignore[method-assign]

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
