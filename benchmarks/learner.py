"""One GRPO update: ours, TRL's, and plain transformers with peft, on the same batches."""

import argparse
import gc
import json
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers

from benchmarks.updates.batches import GROUP_SIZE, GROUPS, Batch, make_batches
from benchmarks.updates.checkpoint import SIZES, write_checkpoint
from benchmarks.updates.contenders import Setting, ours, plain
from benchmarks.updates.measuring import Meter, needed_flops, peak_flops
from benchmarks.updates.trl_peer import trl
from common.domain.example import Source
from common.errors import PaspError
from common.models.vision.card import Card
from common.models.vision.hardware import choose_device, choose_dtype
from common.models.vision.model import VisionDefender
from common.models.vision.settings import VisionSettings
from common.readers.examples import read_examples
from common.readers.policy_file import default_policy
from common.views.pinyin import pinyin_view
from pasp.starter import starter_examples

Contender = Callable[[Path, Batch, Any, int, Meter], None]

# A setting's time is that of its best step. A GPU's first step compiles and tunes kernels.
STEPS = {"cuda": 3, "cpu": 1}
TOKENIZER_TEXTS = 2000


@dataclass(frozen=True, slots=True)
class Result:
    seconds: float
    peak_bytes: int
    setting: Setting | None


def sources_of(data: Path | None) -> list[Source]:
    examples = starter_examples() if data is None else []
    for path in sorted(data.glob("*-train.jsonl")) if data else ():
        examples += read_examples(path, default_policy())
    if not examples:
        raise PaspError(f"{data} has no rows in files named *-train.jsonl. Give another folder.")
    return [Source(at, example.text, example.label) for at, example in enumerate(examples)]


def prepare(folder: Path, device: str, sources: Sequence[Source]) -> dict[str, Batch]:
    """Writes a base model and a version whose adapter, as after SFT, is not zero."""
    policy, rank = default_policy(), SIZES[device].lora_rank
    texts = [source.text for source in sources[:: max(1, len(sources) // TOKENIZER_TEXTS)]]
    sounds = [" ".join(pinyin_view(text).sounds) for text in texts]
    write_checkpoint(folder / "base", device, texts + sounds)
    settings = VisionSettings.model_validate(
        {"model": str(folder / "base"), "lora_rank": rank, "lora_alpha": 2 * rank}
    )
    model = VisionDefender.create(settings, policy, policy.labels, seed=0)
    for weight in model.parameters():
        weight.data.normal_(0, 0.005)
    model.save(folder / "version")
    return make_batches(model.card, sources)


def fastest(contender: Contender, version: Path, batch: Batch, cpu_time: bool) -> Result:
    """Doubles or halves a peer's pass, from one group, for as long as that makes it faster."""
    steps = STEPS["cuda" if torch.cuda.is_available() else "cpu"]
    results: list[Result] = []
    out_of_memory = False

    def is_best(setting: Setting | None, steps: int = steps) -> bool:
        nonlocal out_of_memory
        gc.collect()
        meter = Meter(cpu_time)
        try:
            with meter.watching_memory():
                contender(version, batch, setting, steps, meter)
        except torch.OutOfMemoryError:
            out_of_memory = True
            return False
        results.append(Result(min(meter.seconds), meter.peak_bytes, setting))
        print(f"  {contender.__name__}, {setting}: {results[-1].seconds:.2f} s", file=sys.stderr)
        return results[-1].seconds == min(result.seconds for result in results)

    if contender is ours:
        is_best(None, steps + 2)
        return results[0]
    # Checkpointing only adds work, so it can pay only by letting a larger pass fit.
    for checkpointing in (False, True):
        if checkpointing and not out_of_memory:
            break
        is_best(Setting(GROUP_SIZE, checkpointing))
        size = GROUP_SIZE
        while size < GROUPS * GROUP_SIZE and is_best(Setting(2 * size, checkpointing)):
            size *= 2
        while 1 < size <= GROUP_SIZE and (
            is_best(Setting(size // 2, checkpointing)) or not results
        ):
            size //= 2
    is_best(min(results, key=lambda result: result.seconds).setting)
    return min(results, key=lambda result: result.seconds)


def contend(
    contender: Contender, version: Path, batches: dict[str, Batch], cpu_time: bool
) -> dict[str, Result]:
    return {name: fastest(contender, version, batch, cpu_time) for name, batch in batches.items()}


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a process of its own, so that it has all the memory and its peak is its own."""
    quiet = transformers.logging.disable_progress_bar
    with ProcessPoolExecutor(1, get_context("spawn"), quiet) as process:
        return process.submit(function, *arguments).result()


def measure(data: Path | None, cpu_time: bool) -> dict[str, Any]:
    defaults = VisionSettings.model_validate({})
    device = choose_device(defaults)
    dtype = choose_dtype(defaults, device)
    with TemporaryDirectory(prefix="pasp-bench-") as name:
        batches = apart(prepare, Path(name), device.type, sources_of(data))
        version = Path(name) / "version"
        results = {
            c.__name__: apart(contend, c, version, batches, cpu_time) for c in (ours, plain, trl)
        }
        base = Card.read(version).base_model
        flops = {shape: needed_flops(base, batch) for shape, batch in batches.items()}
    peak = peak_flops(device, dtype, cpu_time)
    shapes = {}
    for shape, batch in batches.items():
        found = {name: each[shape] for name, each in results.items()}
        figures = {name: _figures(result, flops[shape] / peak) for name, result in found.items()}
        speedup = min(found["plain"].seconds, found["trl"].seconds) / found["ours"].seconds
        shapes[shape] = {"speedup": round(speedup, 2), "tokens": batch.lengths, **figures}
    return {
        "speedup": shapes["400_rule_tokens"]["speedup"],
        "device": torch.cuda.get_device_name() if device.type == "cuda" else "cpu",
        "model": SIZES[device.type].name,
        "dtype": str(dtype).removeprefix("torch."),
        "threads": torch.get_num_threads(),
        "clock": "cpu" if cpu_time else "wall",
        "peak_tflops": round(peak / 1e12, 3),
        "shapes": shapes,
    }


def _figures(result: Result, least_seconds: float) -> dict[str, Any]:
    return {
        "groups_per_s": round(GROUPS / result.seconds, 2),
        "peak_gib": round(result.peak_bytes / 2**30, 2),
        "share_of_limit": round(least_seconds / result.seconds, 3),
        **(asdict(result.setting) if result.setting else {}),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of *-train.jsonl files")
    parser.add_argument("--cpu-time", action="store_true", help="for a CPU that is in use")
    options = parser.parse_args()
    # With several GPUs in sight, TRL would use them all.
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    try:
        print(json.dumps(measure(options.data, options.cpu_time)))
    except PaspError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
