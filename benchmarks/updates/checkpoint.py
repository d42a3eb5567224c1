"""A Qwen3.5 checkpoint with random weights: the 9B shape for a GPU, a narrow one for a CPU."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers


@dataclass(frozen=True, slots=True)
class Size:
    name: str
    text: dict[str, int]
    vision: dict[str, int]
    lora_rank: int


def _size(name: str, divisor: int, layers: int, vision_layers: int, vocabulary: int) -> Size:
    """Narrowed by having fewer heads, each of its real size."""
    width = 4096 // divisor
    text = {
        "vocab_size": vocabulary,
        "hidden_size": width,
        "intermediate_size": 3 * width,
        "num_hidden_layers": layers,
        "num_attention_heads": 16 // divisor,
        "num_key_value_heads": max(1, 4 // divisor),
        "linear_num_key_heads": 16 // divisor,
        "linear_num_value_heads": 32 // divisor,
    }
    vision = {
        "depth": vision_layers,
        "hidden_size": 1152 // divisor,
        "intermediate_size": 4304 // divisor,
        "num_heads": 16 // divisor,
        "out_hidden_size": width,
    }
    return Size(name, text, vision, 64 // divisor)


SIZES = {
    "cuda": _size("Qwen3.5-9B", 1, layers=32, vision_layers=27, vocabulary=248_320),
    # The vocabulary keeps the head at the same share of the arithmetic, an eighth.
    "cpu": _size("Qwen3.5, 4 layers, 256 wide", 16, layers=4, vision_layers=3, vocabulary=2048),
}

# More merges would learn a small corpus by heart, and make its texts too short.
_MAX_MERGED_TOKENS = 8000
_END, _PAD = "<|im_end|>", "<|endoftext|>"
_IMAGE_TOKENS = {
    "vision_start_token_id": "<|vision_start|>",
    "image_token_id": "<|image_pad|>",
    "vision_end_token_id": "<|vision_end|>",
}
_VIDEO = "<|video_pad|>"
_TEMPLATE = (
    "{% for m in messages %}{{ '<|im_start|>' + m.role + '\\n' }}{% for part in m.content %}"
    f"{{{{ '{''.join(_IMAGE_TOKENS.values())}' if part.type == 'image' else part.text }}}}"
    "{% endfor %}{{ '<|im_end|>\\n' }}{% endfor %}"
    "{{ '<|im_start|>assistant\\n' if add_generation_prompt }}"
)
_IMAGE_PROCESSOR = {
    "image_processor_type": "Qwen2VLImageProcessorFast",
    "size": {"shortest_edge": 65_536, "longest_edge": 16_777_216},
    "patch_size": 16,
    "temporal_patch_size": 2,
    "merge_size": 2,
}


def write_checkpoint(folder: Path, device: str, corpus: Iterable[str]) -> None:
    size = SIZES[device]
    tokenizer = _tokenizer(corpus, min(size.text["vocab_size"], _MAX_MERGED_TOKENS))
    controls = _IMAGE_TOKENS | {"video_token_id": _VIDEO}
    config = transformers.Qwen3_5Config(
        text_config=size.text,
        vision_config=size.vision,
        **{name: tokenizer.convert_tokens_to_ids(token) for name, token in controls.items()},
    )
    torch.manual_seed(0)
    with torch.device(device):
        model = transformers.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(_IMAGE_PROCESSOR))


def _tokenizer(corpus: Iterable[str], tokens: int) -> Any:
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bpe.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=tokens,
        special_tokens=[_END, _PAD, "<|im_start|>", *_IMAGE_TOKENS.values(), _VIDEO],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    bpe.train_from_iterator(corpus, trainer)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=bpe, eos_token=_END, pad_token=_PAD, chat_template=_TEMPLATE
    )
