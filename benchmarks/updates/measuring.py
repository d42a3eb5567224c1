"""Clocks, peak memory, and the fewest seconds that the arithmetic of an update allows."""

import ctypes
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import psutil
import torch
from transformers import AutoConfig, AutoModelForImageTextToText

from benchmarks.updates.batches import Batch

_SAMPLE_SECONDS = 0.02


@dataclass(slots=True)
class Meter:
    """Times steps between `start` and `stop`."""

    cpu_time: bool
    seconds: list[float] = field(default_factory=list)
    peak_bytes: int = 0
    _started: float = 0.0

    def start(self) -> None:
        self._started = self._now()

    def stop(self) -> None:
        self.seconds.append(self._now() - self._started)

    @contextmanager
    def watching_memory(self) -> Iterator[None]:
        """On a GPU, what torch allocates there; else the whole process's resident memory."""
        if torch.cuda.is_available():
            torch.cuda.reset_peak_memory_stats()
            yield
            self.peak_bytes = torch.cuda.max_memory_allocated()
            return
        # glibc keeps what an earlier setting freed, which would count against this one.
        if psutil.LINUX and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
            trim(0)
        done, process = threading.Event(), psutil.Process()

        def watch() -> None:
            while not done.wait(_SAMPLE_SECONDS):
                self.peak_bytes = max(self.peak_bytes, process.memory_info().rss)

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _now(self) -> float:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return time.process_time() if self.cpu_time else time.perf_counter()


def peak_flops(device: torch.device, dtype: torch.dtype, cpu_time: bool) -> float:
    """The best rate of a large matrix product."""
    side, meter = 8192 if device.type == "cuda" else 2048, Meter(cpu_time)
    matrix = torch.randn(side, side, device=device, dtype=dtype)
    for _ in range(10):
        meter.start()
        torch.nn.functional.linear(matrix, matrix)
        meter.stop()
    return 2 * side**3 / min(meter.seconds)


def needed_flops(folder: str, batch: Batch) -> float:
    """The frozen weights' products alone, with the rules, each input and each response once.

    A token meets a weight three times: in the reference pass, forward and backward. A patch
    meets the vision tower once.
    """
    config = AutoConfig.from_pretrained(folder)
    with torch.device("meta"):
        model = AutoModelForImageTextToText.from_config(config)

    def weights(module: torch.nn.Module) -> int:
        return sum(m.weight.numel() for m in module.modules() if isinstance(m, torch.nn.Linear))

    prompts = [batch.prompts[group.lesson.text] for group in batch.groups]
    responses = sum(len(response.choices) for _, response in batch.sequences)
    inputs = sum(len(prompt.ids) - len(batch.rule_ids) for prompt in prompts)
    pixels = sum(page.width * page.height for prompt in prompts for page in prompt.pages)
    language = (len(batch.rule_ids) + inputs + responses) * weights(model.get_decoder())
    vision = pixels / config.vision_config.patch_size**2 * weights(model.model.visual.blocks)
    return 2 * (3 * (language + responses * weights(model.lm_head)) + vision)
