"""Qwen3.5's gated-delta-net layer over a tree of tokens.

The layer's own forward pass overwrites its state, which a fork and a backward pass both need.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import softplus

from common.models.vision.kernels import Kernels
from common.models.vision.tree import Level, State, Walk


def delta_net_layer(layer: Any, hidden: Tensor, walk: Walk, kernels: Kernels) -> Tensor:
    """`hidden` is [1, tokens, width]."""
    net = layer.linear_attn
    normed = layer.input_layernorm(hidden).squeeze(0)
    strength = net.in_proj_b(normed).sigmoid()
    log_decay = -net.A_log.float().exp() * softplus(net.in_proj_a(normed).float() + net.dt_bias)
    mixed = walk.mix(partial(_recur, net, kernels), net.in_proj_qkv(normed), log_decay, strength)
    gated = net.norm(mixed.flatten(0, 1), net.in_proj_z(normed).view(-1, net.head_v_dim))
    hidden = hidden + net.out_proj(gated.view(1, -1, net.value_dim))
    return hidden + layer.mlp(layer.post_attention_layernorm(hidden))


def _recur(
    net: Any,
    kernels: Kernels,
    level: Level,
    past: State,
    projected: Tensor,
    log_decay: Tensor,
    strength: Tensor,
) -> tuple[Tensor, State]:
    """The state is the convolution's last inputs, and the recurrent memory."""
    reach = net.conv_kernel_size - 1
    recent, memory = past or (projected.new_zeros(level.rows, reach, net.conv_dim), None)
    extended = torch.cat([recent, projected], dim=1)
    convolved = kernels.convolve(extended, net.conv1d.weight)
    query, key, value = convolved.split([net.key_dim, net.key_dim, net.value_dim], dim=2)
    if level.padded:
        # Padding neither writes to the memory nor lets it fade.
        log_decay, strength = log_decay * level.real[..., None], strength * level.real[..., None]
    output, memory = kernels.delta_rule(
        query.unflatten(2, (-1, net.head_k_dim)),
        key.unflatten(2, (-1, net.head_k_dim)),
        value.unflatten(2, (-1, net.head_v_dim)),
        log_decay,
        strength,
        memory,
    )
    steps = partial(torch.arange, device=extended.device)
    ends = steps(level.rows) * extended.shape[1] + level.lengths
    recent = extended.flatten(0, 1).index_select(0, (ends[:, None] + steps(reach)).flatten())
    return output, (recent.view(level.rows, reach, -1), memory)
