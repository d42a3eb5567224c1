"""Which device and number format to use, and whether its kernels are fit for training."""

import importlib
import logging
import os

import torch

from common.errors import PaspError
from common.models.vision.settings import VisionSettings

log = logging.getLogger(__name__)

_HOPPER = 9


def choose_device(settings: VisionSettings) -> torch.device:
    if settings.device == "cpu" or (settings.device == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    # torchrun numbers the processes of a machine, and each takes the GPU of its number.
    index = int(settings.device.partition(":")[2] or os.environ.get("LOCAL_RANK", "0"))
    if index >= torch.cuda.device_count():
        raise PaspError(
            f"There is no device {settings.device}. "
            "Install a CUDA build of torch, or set defender.vision.device to auto."
        )
    return torch.device("cuda", index)


def choose_dtype(settings: VisionSettings, device: torch.device) -> torch.dtype:
    if settings.dtype != "auto":
        return getattr(torch, settings.dtype)
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def check_recurrent_kernels(gpu_generation: int) -> None:
    """Says at start-up what transformers would leave unsaid until the first backward pass."""
    try:
        importlib.import_module("fla.ops.gated_delta_rule")
    except ImportError:
        log.warning("Recurrent layers run in plain torch, which is slow. Install fla-core.")
        return
    triton = importlib.import_module("triton").__version__
    broken = (3, 4, 0) <= tuple(map(int, triton.partition("+")[0].split(".")[:3])) < (3, 7, 1)
    if broken and gpu_generation == _HOPPER:
        log.warning(
            "On this GPU fla's backward pass fails with Triton %s. "
            "To train, install Triton 3.7.1 or later, or tilelang.",
            triton,
        )
