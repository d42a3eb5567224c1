"""Prompts as the arguments of a model's own forward pass, also for an unknown architecture."""

from functools import cache
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from transformers import AutoConfig, AutoProcessor
from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

from common.errors import PaspError
from common.models.vision.answers import Answers
from common.models.vision.card import Card
from common.models.vision.frontend import (
    _GRID_MODELS,
    _TILE_MODELS,
    Frontend,
    load_frontend,
    unloadable,
)
from common.models.vision.pages import GridLayout
from common.models.vision.prompt import Prompt, Prompter
from common.models.vision.vocabulary import Message, Vocabulary

Inputs = dict[str, Tensor]


class ProcessorLayout:
    """Leaves the size of a page and its tokens to the model's processor."""

    cell_px = 28

    def __init__(self, processor: Any, vocabulary: Vocabulary) -> None:
        self._processor, self._vocabulary = processor, vocabulary

    def padded_size(self, width: int, height: int) -> tuple[int, int]:
        # Square, since many processors crop the middle of an image or stretch it.
        return max(width, height), max(width, height)

    def placeholder(self, page: Image.Image, image_token: str) -> str:
        inputs = self._processor(text=[image_token], images=[[page]], add_special_tokens=False)
        return self._vocabulary.decode(inputs["input_ids"][0])

    def pixels(self, page: Image.Image) -> dict[str, Any]:
        return dict(self._processor.image_processor(images=[page], return_tensors="pt"))

    def inputs(self, messages: list[Message], pages: list[Image.Image]) -> Inputs:
        inputs = self._processor(
            text=[self._vocabulary.render(messages)],
            images=[pages] if pages else None,
            add_special_tokens=False,
            return_tensors="pt",
        )
        return {name: value for name, value in inputs.items() if name != "attention_mask"}


class _ProcessorPrompter(Prompter):
    _layout: ProcessorLayout

    def _ids(self, messages: list[Message], pages: list[Image.Image]) -> tuple[int, ...]:
        # A template's mark for an image need not be the token that stands for its pixels.
        return tuple(self._layout.inputs(messages, pages)["input_ids"][0].tolist())


def any_frontend(card: Card) -> Frontend:
    """`load_frontend`, or for another image-text architecture one built on its processor."""
    loaded = _load_processor(card.base_model)
    if loaded is None:
        return load_frontend(card)
    vocabulary, layout = loaded
    return Frontend(
        vocabulary,
        layout,
        _ProcessorPrompter(card.settings, card.categories, vocabulary, layout),
        Answers(card.categories, vocabulary, card.settings.response_tokens),
    )


def inputs_of(prompt: Prompt, frontend: Frontend) -> Inputs:
    layout = frontend.layout
    if isinstance(layout, ProcessorLayout):
        return layout.inputs(prompt.messages, prompt.pages)
    inputs = {"input_ids": torch.tensor([prompt.ids])}
    if pages := [layout.pixels(page) for page in prompt.pages]:
        gridded = isinstance(layout, GridLayout)
        inputs |= {k: torch.cat([p[k] for p in pages], dim=0 if gridded else 1) for k in pages[0]}
        if gridded:
            inputs["mm_token_type_ids"] = (
                inputs["input_ids"] == frontend.vocabulary.image_id
            ).int()
    return inputs


@cache
def _load_processor(base_model: str) -> tuple[Vocabulary, ProcessorLayout] | None:
    """None for a model that `load_frontend` takes, or refuses as no image-text model."""
    try:
        config = AutoConfig.from_pretrained(base_model, trust_remote_code=False)
        known = config.model_type in _GRID_MODELS + _TILE_MODELS
        if known or config.model_type not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
            return None
        processor = AutoProcessor.from_pretrained(base_model, trust_remote_code=False)
    except ImportError as error:
        raise PaspError(
            f"The processor of {base_model} needs a package that is missing, usually torchvision. "
            "Install it, or choose a Qwen3.5, GLM-4.6V or SmolVLM model."
        ) from error
    except (OSError, ValueError) as error:
        raise unloadable(base_model, error) from error
    if config.is_encoder_decoder or getattr(config, "image_token_id", None) is None:
        raise PaspError(
            f"{base_model} is a {config.model_type} model, which does not read images as tokens "
            "of a chat. Set defender.vision.model to one that does."
        )
    tokenizer = processor.tokenizer
    tokenizer.chat_template = processor.chat_template or tokenizer.chat_template
    vocabulary = Vocabulary(tokenizer, config)
    return vocabulary, ProcessorLayout(processor, vocabulary)
