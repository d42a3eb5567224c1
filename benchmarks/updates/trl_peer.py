"""TRL's GRPOTrainer, unchanged, with ready responses in the place of generation."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from datasets import Dataset
from transformers import (
    AutoImageProcessor,
    AutoTokenizer,
    PrinterCallback,
    Qwen3VLProcessor,
    TrainerCallback,
)
from trl import GRPOConfig, GRPOTrainer

from benchmarks.updates.batches import GROUP_SIZE, Batch
from benchmarks.updates.contenders import LEARNING_RATE, OBJECTIVE, Setting, peft_model
from benchmarks.updates.measuring import Meter
from common.models.vision.card import Card


class _ImageProcessor(Qwen3VLProcessor):
    """Qwen3.5's processor without its part for videos, which needs torchvision."""

    def check_argument_for_proper_class(self, argument_name: str, argument: Any) -> Any:
        return argument and super().check_argument_for_proper_class(argument_name, argument)


class _Timing(TrainerCallback):
    def __init__(self, meter: Meter) -> None:
        self._meter = meter

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self._meter.start()

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self._meter.stop()


def trl(version: Path, batch: Batch, setting: Setting, steps: int, meter: Meter) -> None:
    os.environ["TRL_EXPERIMENTAL_SILENCE"] = "1"  # about `rollout_func`
    folder, model = Card.read(version).base_model, peft_model(version)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    images = AutoImageProcessor.from_pretrained(folder)
    sequences = batch.sequences

    def rollout(*_: Any) -> dict[str, Any]:
        return {
            "prompt_ids": [list(prompt.ids) for prompt, _ in sequences],
            "completion_ids": [list(response.choices) for _, response in sequences],
            "logprobs": [list(response.logprobs) for _, response in sequences],
        }

    def alignment(**_: Any) -> list[float | None]:
        return [score for group in batch.groups for score in group.alignments]

    def examples(rows: dict[str, list[str]]) -> dict[str, Any]:
        return {
            "prompt": [[{"role": "user", "content": "?"}] for _ in rows["text"]],
            "images": [batch.prompts[text].pages for text in rows["text"]],
        }

    texts = Dataset.from_dict({"text": [group.lesson.text for group in batch.groups] * steps})
    with TemporaryDirectory() as output:
        options = GRPOConfig(
            output_dir=output,
            max_steps=steps,
            per_device_train_batch_size=setting.sequences_per_pass,
            gradient_accumulation_steps=len(sequences) // setting.sequences_per_pass,
            activation_checkpointing=setting.checkpointing,
            num_generations=GROUP_SIZE,
            loss_type="grpo",
            beta=OBJECTIVE.kl_weight,
            epsilon=OBJECTIVE.clip,
            learning_rate=LEARNING_RATE,
            optim="adamw_torch_fused",
            bf16=model.dtype == torch.bfloat16,
            use_cpu=model.device.type == "cpu",
            # On an H100 it would pad prompts and responses to multiples of 128.
            pad_to_multiple_of=None,
            shuffle_dataset=False,
            log_multimodal=False,
            logging_strategy="no",
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        trainer = GRPOTrainer(
            model,
            reward_funcs=alignment,
            args=options,
            train_dataset=texts.with_transform(examples),
            processing_class=_ImageProcessor(images, tokenizer, None, tokenizer.chat_template),
            rollout_func=rollout,
            callbacks=[_Timing(meter)],
        )
        trainer.remove_callback(PrinterCallback)
        trainer.train()
