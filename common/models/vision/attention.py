"""Attention over a tree of tokens, as an attention function that transformers' layers call."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from common.models.vision.tree import Level, State, Walk

_NAME = "pasp_tree"


def attend_over_trees(decoder: Any) -> None:
    """Lets the decoder's layers take a `walk`. Without one they attend as before."""
    AttentionInterface.register(_NAME, _attention)
    AttentionMaskInterface.register(_NAME, sdpa_mask)
    decoder.config._attn_implementation = _NAME


def _attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    walk: Walk | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    """Takes [1, heads, tokens, size] and gives [1, tokens, heads, size]."""
    if walk is None:
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    by_token = (x.squeeze(0).transpose(0, 1) for x in (query, key, value))
    return walk.mix(partial(_attend, options["scaling"]), *by_token)[None], None


def _attend(scale: float, level: Level, past: State, *rows: Tensor) -> tuple[Tensor, State]:
    """The state is all keys and values so far, each [rows, key heads, columns, size]."""
    query, key, value = (x.transpose(1, 2) for x in rows)
    if past:
        key, value = torch.cat([past[0], key], dim=2), torch.cat([past[1], value], dim=2)
    # With a mask, CUDA's fused kernels want a key head for each query head. Folding the key heads
    # into the batch lets `expand` give them that without a copy.
    key_heads = key.shape[1]
    grouped = query.unflatten(1, (key_heads, -1)).flatten(0, 1)
    keys, values = (
        x.flatten(0, 1)[:, None].expand(-1, grouped.shape[1], -1, -1) for x in (key, value)
    )
    bias = level.attention_bias(key_heads, query.dtype) if past else None
    output = scaled_dot_product_attention(
        grouped, keys, values, attn_mask=bias, is_causal=not past, scale=scale
    )
    return output.reshape(query.shape).transpose(1, 2), (key, value)
