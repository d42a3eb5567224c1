"""Our update, and the same update written plainly with transformers and peft.

Each does a reference pass, a forward and a backward pass, clips, and takes a fused AdamW step.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import torch
from peft import PeftModel
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForImageTextToText

from benchmarks.updates.batches import GROUP_SIZE, Batch
from benchmarks.updates.measuring import Meter
from common.config import LearnerConfig
from common.models.vision.card import Card
from common.models.vision.frontend import load_frontend
from common.models.vision.hardware import choose_device, choose_dtype
from common.models.vision.kernels import fuse
from common.models.vision.model import VisionDefender
from common.models.vision.prompt import Prompter
from services.learner.loss import grpo_loss
from services.learner.optimiser import descend
from services.learner.rewards import advantages, reward
from services.learner.training import Training

OBJECTIVE = LearnerConfig()
LEARNING_RATE = 1e-5


@dataclass(frozen=True, slots=True)
class Setting:
    """What is tuned for a peer. We run at our defaults."""

    sequences_per_pass: int
    checkpointing: bool = False


def ours(version: Path, batch: Batch, _: Setting | None, steps: int, meter: Meter) -> None:
    card = Card.read(version)
    frontend = replace(load_frontend(card), prompter=cast(Prompter, batch))
    model = VisionDefender(card, frontend=frontend)
    model._adapter.load(version)
    model.attach_reference(version)
    training = Training(model, OBJECTIVE)
    for _step in range(steps):
        model._adapter.base.page_features.clear()  # in a real run, each step has new images
        meter.start()
        training.step(dict(enumerate(batch.groups)), 0.0)
        meter.stop()
    if training.counts["groups"] != steps * len(batch.groups):
        raise RuntimeError(f"Not every group was trained on: {dict(training.counts)}")


def peft_model(version: Path) -> Any:
    """The saved adapter on its base, with the fused kernels that ours has on this device."""
    card = Card.read(version)
    device = choose_device(card.settings)
    base = AutoModelForImageTextToText.from_pretrained(
        card.base_model, dtype=choose_dtype(card.settings, device), device_map=device
    )
    if device.type == "cuda":
        fuse(base.get_decoder())
    return PeftModel.from_pretrained(base, version, is_trainable=True)


def plain(version: Path, batch: Batch, setting: Setting, steps: int, meter: Meter) -> None:
    """Whole sequences, of like length together, with logits only at response tokens."""
    model, frontend = peft_model(version), load_frontend(Card.read(version))
    optimiser = torch.optim.AdamW([w for w in model.parameters() if w.requires_grad], fused=True)
    model.load_adapter(version, "reference")
    base, device = model.get_base_model(), model.device
    if setting.checkpointing:
        base.get_decoder().activation_checkpointing_enable({"use_reentrant": False})
        base.get_decoder().train()
    sequences = batch.sequences
    order = sorted(range(len(sequences)), key=lambda at: len(sequences[at][0].ids))
    size = setting.sequences_per_pass
    passes = [order[first : first + size] for first in range(0, len(order), size)]

    def inputs_of(rows: list[int], pixels: dict[int, dict[str, Tensor]]) -> dict[str, Tensor]:
        # Padding on the right needs no mask, which leaves attention its fastest kernel.
        ids = [torch.tensor(sequences[at][0].ids + sequences[at][1].choices) for at in rows]
        inputs = {"input_ids": pad_sequence(ids, batch_first=True)}
        if pages := [pixels[id(page)] for at in rows for page in sequences[at][0].pages]:
            inputs |= {name: torch.cat([page[name] for page in pages]) for name in pages[0]}
            inputs["mm_token_type_ids"] = (
                inputs["input_ids"] == frontend.vocabulary.image_id
            ).int()
        return {name: value.to(device) for name, value in inputs.items()}

    def logprobs(rows: list[int], inputs: dict[str, Tensor]) -> Tensor:
        with torch.autocast(device.type, base.dtype, enabled=base.dtype != torch.float32):
            hidden = base.model(**inputs, use_cache=False).last_hidden_state
            spans = [(len(sequences[at][0].ids), len(sequences[at][1].choices)) for at in rows]
            row = [at for at, (_, size) in enumerate(spans) for _ in range(size)]
            column = torch.cat([torch.arange(start, start + size) for start, size in spans])
            logits = base.lm_head(hidden[row, column - 1]).float()
        chosen = logits.log_softmax(1).gather(1, inputs["input_ids"][row, column][:, None])[:, 0]
        return pad_sequence(list(chosen.split([size for _, size in spans])), batch_first=True)[None]

    def padded(rows: list[Tensor]) -> Tensor:
        return pad_sequence(rows, batch_first=True)[None].to(device)

    for _step in range(steps):
        meter.start()
        by_span = advantages(torch.tensor([reward(group).rewards for group in batch.groups]))
        pixels = {id(p): frontend.layout.pixels(p) for x in batch.prompts.values() for p in x.pages}
        inputs = [inputs_of(rows, pixels) for rows in passes]
        model.set_adapter("reference", inference_mode=True)
        with torch.no_grad():
            references = list(map(logprobs, passes, inputs))
        model.set_adapter("default")
        for rows, given, reference in zip(passes, inputs, references, strict=True):
            responses = [sequences[at][1] for at in rows]
            gains = [
                by_span[divmod(at, GROUP_SIZE)][list(response.spans)]
                for at, response in zip(rows, responses, strict=True)
            ]
            loss = grpo_loss(
                logprobs(rows, given),
                padded([torch.tensor(response.logprobs) for response in responses]),
                reference,
                padded(gains),
                padded(
                    [torch.ones(len(response.choices), dtype=torch.bool) for response in responses]
                ),
                clip=OBJECTIVE.clip,
                kl_weight=OBJECTIVE.kl_weight,
            )
            (loss * len(rows) / len(sequences)).backward()
        if not descend(optimiser, LEARNING_RATE):
            raise RuntimeError("The plain update's gradient is not finite.")
        meter.stop()
