"""Tiny defenders of every kind, with lessons and groups to train them on."""

from dataclasses import replace
from functools import cache

import pytest
import torch
import transformers

from common.domain.policy import Category, Policy
from common.domain.response import Group, Lesson
from common.models.compact.model import CompactDefender
from common.models.vision.model import VisionDefender
from common.models.vision.settings import VisionSettings
from tests.tiny_models import ARCHITECTURES, tiny_model_folder

POLICY = Policy("test", (Category("betting", "博彩", "招揽下注"), Category("scam", "欺诈")))

# Of unequal lengths, on one page, two pages and none.
LESSONS = [
    Lesson(1, "白家勒，加我", "betting", "百家乐"),
    Lesson(2, "今天\n" * 17, "benign", "今天"),
    Lesson(3, " ", "benign", "空白"),
    Lesson(4, "先交保证金，再领奖品", "scam", "保证金、领奖"),
    Lesson(5, "天气不错", "benign", "天气"),
]
TEXTS = [lesson.text for lesson in LESSONS]

# Architectures that are a tiny one's parts in other classes.
RELATIVES = {"qwen2_vl": "qwen3_5", "qwen2_5_vl": "qwen3_5", "glm46v": "glm4v"}
RELATIVES |= {"smolvlm2": "smolvlm", "llava": "smolvlm"}


@pytest.fixture(scope="session")
def tiny_settings(tmp_path_factory):
    @cache
    def folder(kind):
        made = tiny_model_folder(RELATIVES.get(kind, kind), tmp_path_factory.mktemp(kind))
        return made if kind in ARCHITECTURES else _as_relative(kind, made)

    def settings(kind="qwen3_5", **changes):
        small = {"lora_rank": 8, "lora_alpha": 16, "response_tokens": 32, "dtype": "float32"}
        return VisionSettings(model=str(folder(kind)), device="cpu", **small | changes)

    return settings


@pytest.fixture
def learner_of(tiny_settings, tmp_path_factory):
    """Makes a model that has moved away from its attached reference; gives that folder too."""

    def learner(kind="qwen3_5", **changes):
        if kind == "compact":
            model = CompactDefender.create(POLICY.labels, LESSONS * 10, 0)
            model._weights.verdict.bias.data += 0.3  # or it answers benign nearly every time
        else:
            model = VisionDefender.create(tiny_settings(kind, **changes), POLICY, POLICY.labels, 0)
        generator, reference = torch.Generator().manual_seed(0), tmp_path_factory.mktemp("sft")
        spread = 0.002 if kind == "compact" else 0.02  # its weights are scaled up when used
        for _ in range(2):  # the second round saves the first one's noise, and adds more
            model.save(reference)
            for weight in model.parameters():
                weight.data += spread * torch.randn(weight.shape, generator=generator)
        model.attach_reference(reference)
        return model, reference

    return learner


def groups_for(model, lessons=LESSONS, generation=0):
    """Every other group has only wrong labels, and so has its reference injected."""
    groups = []
    for at, lesson in enumerate(lessons):
        wrong = [label for label in model.labels if label != lesson.label]
        answers = [
            (wrong[0], "百家乐"),
            (wrong[1], "今天、天气、领奖"),
            (wrong[0], "百家乐"),
            (lesson.label if at % 2 else wrong[1], "保证金"),
        ]
        composed = [model.compose(replace(lesson, label=a, intent=b)) for a, b in answers]
        *responses, reference = model.score([lesson.text] * 5, [*composed, model.compose(lesson)])
        reference = None if at % 2 else reference
        groups.append(Group(lesson, tuple(responses), generation, reference, (0.6, 0.1, 0.6, 0.9)))
    return groups


def flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


def gap(found, expected):
    return ((found - expected).norm() / expected.norm()).item()


def _as_relative(kind, folder):
    old = transformers.AutoConfig.from_pretrained(folder).to_dict()
    ids = {name: value for name, value in old.items() if name.endswith("_token_id")}
    text, vision = old["text_config"], old["vision_config"]
    if kind == "glm46v":
        config = transformers.Glm46VConfig(text_config=text, vision_config=vision, **ids)
    elif kind == "smolvlm2":
        del vision["model_type"]
        config = transformers.SmolVLMConfig(
            text_config=text, vision_config=vision, scale_factor=4, **ids
        )
    elif kind == "llava":
        vision |= {"model_type": "clip_vision_model", "image_size": 64}
        config = transformers.LlavaConfig(
            text_config=text, vision_config=vision, image_token_index=ids["image_token_id"]
        )
        config.vision_feature_layer = -1
        _write_llava_processor(folder)
    else:
        sizes = ("_size", "_heads", "_layers", "_range")
        text = {k: v for k, v in text.items() if k.endswith(sizes) and not k.startswith("linear")}
        text["rope_parameters"] = {"rope_type": "default", "mrope_section": [4, 2, 2]}
        vision = {"depth": 1, "num_heads": 2, "patch_size": 16, "hidden_size": 32}
        if kind == "qwen2_vl":
            vision["embed_dim"] = 16
        else:
            vision |= {"intermediate_size": 32, "out_hidden_size": 32, "window_size": 128}
        config = transformers.AutoConfig.for_model(
            kind, text_config=text, vision_config=vision, **ids
        )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = transformers.AutoModelForImageTextToText.from_config(config)
        model.lm_head.weight.data.normal_(0, 0.6)  # as in the tiny models, so that adapters matter
    model.save_pretrained(folder)
    return folder


def _write_llava_processor(folder):
    (folder / "preprocessor_config.json").unlink()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    transformers.LlavaProcessor(
        transformers.CLIPImageProcessorPil(size={"shortest_edge": 64}, crop_size=64),
        tokenizer,
        patch_size=16,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=tokenizer.chat_template,
    ).save_pretrained(folder)
