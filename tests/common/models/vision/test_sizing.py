"""Qwen3.5-9B's shape against 80 GB: by arithmetic everywhere, and measured where a GPU is."""

from dataclasses import replace

import pytest
import torch
import transformers

from common.config import LearnerConfig
from common.domain.response import Group, Lesson
from common.models.vision.model import VisionDefender
from common.models.vision.settings import VisionSettings
from common.models.vision.sizing import size_of
from services.learner.sft import fine_tune
from services.learner.training import Training
from tests.tiny_models import tiny_model_folder

LIMIT_BYTES = 80e9
TEXT_SHAPE = {
    "vocab_size": 248_320,
    "hidden_size": 4096,
    "intermediate_size": 12_288,
    "num_hidden_layers": 32,
    "num_attention_heads": 16,
    "num_key_value_heads": 4,
    "head_dim": 256,
    "linear_num_key_heads": 16,
    "linear_num_value_heads": 32,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
}
VISION_SHAPE = {
    "depth": 27,
    "hidden_size": 1152,
    "intermediate_size": 4304,
    "out_hidden_size": 4096,
}


@pytest.fixture
def full_shape(tmp_path):
    """The tiny checkpoint's tokens and image settings under the full configuration; no weights."""
    folder = tiny_model_folder("qwen3_5", tmp_path / "model")
    tiny = transformers.AutoConfig.from_pretrained(folder).to_dict()
    tokens = {name: id for name, id in tiny.items() if name.endswith("_token_id")}
    (folder / "model.safetensors").unlink()
    config = transformers.Qwen3_5Config(
        text_config=TEXT_SHAPE, vision_config=VISION_SHAPE, **tokens
    )
    config.save_pretrained(folder)
    return folder


def take_steps(settings, policy, folder, longest):
    """One of SFT and one of GRPO, with the device's own recipe."""
    model = VisionDefender.create(settings, policy, policy.labels, 0)
    texts = ["".join(chr(0x4E00 + at + row) for at in range(longest // 6)) for row in range(15)]
    texts.insert(0, "".join(chr(0x4E00 + at) for at in range(longest)))
    lessons = [Lesson(0, text, policy.labels[at % 2], text) for at, text in enumerate(texts)]
    one_step = replace(model.recipe, sft_epochs=1, max_epoch_rows=model.recipe.sft_batch)
    assert not fine_tune(model, one_step, lessons, 0, lambda _: None)
    model.save(folder)
    model.attach_reference(folder)
    training, groups = Training(model, LearnerConfig()), {}
    for at, lesson in enumerate(lessons[: model.recipe.groups_per_step]):
        answers = [model.compose(replace(lesson, label=label)) for label in policy.labels]
        responses = tuple(model.score([lesson.text] * len(answers), answers))
        groups[at] = Group(lesson, responses, 0, alignments=(0.0, 0.3, 0.6, 1.0))
    training.step(groups, 0.0)
    assert training.counts["groups"] == len(groups)


def test_the_adapter_is_counted_as_it_is_built(architecture, settings_for, defender_for):
    built = sum(weight.numel() for weight in defender_for(architecture).parameters())
    assert size_of(settings_for(architecture)).adapter_weights == built


def test_by_arithmetic_the_default_model_fits(full_shape):
    sizing = size_of(VisionSettings(model=str(full_shape)))
    print(sizing, sizing.learner_bytes)
    assert 9e9 < sizing.weights < 10e9 and sizing.learner_bytes < LIMIT_BYTES


def test_the_measured_steps_run_at_a_tiny_shape(settings_for, policy, tmp_path):
    take_steps(settings_for(), policy, tmp_path, longest=60)


@pytest.mark.skipif(
    not torch.cuda.is_available() or torch.cuda.mem_get_info()[1] < LIMIT_BYTES,
    reason="it needs a GPU of 80 GB",
)
def test_sft_and_grpo_steps_at_the_full_shape_fit_in_80_gb(full_shape, policy, tmp_path):
    config = transformers.AutoConfig.from_pretrained(full_shape)
    with torch.device("cuda"):
        model = transformers.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)
    model.save_pretrained(full_shape)
    del model
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    settings = VisionSettings(model=str(full_shape))
    take_steps(settings, policy, tmp_path / "sft", settings.max_lesson_chars)
    assert torch.cuda.max_memory_reserved() < LIMIT_BYTES
