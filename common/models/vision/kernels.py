"""Fused kernels: fla's and torch.compile's. Each is used only if it matches plain torch here."""

import inspect
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from math import ceil
from types import MethodType
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import conv2d, silu
from transformers.models.qwen3_5 import modeling_qwen3_5 as qwen

log = logging.getLogger(__name__)

Kernel = Callable[..., Any]

# Relative. Rounding in bfloat16 stays well below it, and a wrong kernel far above.
_TOLERANCE = 0.05
_PROBE_TOKENS = 80
_MAX_CHUNK_TOKENS = 64


def convolve(rows: Tensor, weight: Tensor) -> Tensor:
    """Depthwise, unpadded, then SiLU. `rows` is [rows, tokens, channels]."""
    # As a channels-last image, so that nothing is transposed in memory.
    image = rows[:, None].permute(0, 3, 1, 2)
    return silu(conv2d(image, weight[:, :, None], groups=len(weight)).squeeze(2).transpose(1, 2))


def _convolve_by_shifts(rows: Tensor, weight: Tensor) -> Tensor:
    """The same, in a form that compiles to one kernel."""
    tokens = rows.shape[1] - weight.shape[2] + 1
    taps = [rows[:, at : at + tokens] * weight[:, 0, at] for at in range(weight.shape[2])]
    return silu(sum(taps[1:], taps[0]))


def _delta_rule(
    chunked: Kernel, stepwise: Kernel, *inputs: Any, **options: Any
) -> tuple[Tensor, Tensor]:
    """Takes query, key, value, log decay, strength and memory; gives output and memory."""
    query, key, value, log_decay, strength, memory = inputs
    decoding = query.shape[1] == 1 and not torch.is_grad_enabled()
    options |= {"output_final_state": True, "use_qk_l2norm_in_kernel": True}
    kernel = stepwise if decoding else chunked
    return kernel(query, key, value, g=log_decay, beta=strength, initial_state=memory, **options)


def _unwrapped(kernel: Any) -> Kernel:
    """transformers wraps its torch code to call fla's, and `kernels` puts that in a module."""
    if isinstance(kernel, torch.nn.Module):
        kernel = inspect.getclosurevars(kernel.forward).nonlocals["func"]
    return inspect.unwrap(kernel)


_WRAPPED = (qwen.torch_chunk_gated_delta_rule, qwen.torch_recurrent_gated_delta_rule)
_UNWRAPPED = [_unwrapped(kernel) for kernel in _WRAPPED]


def torch_delta_rule(*inputs: Any) -> tuple[Tensor, Tensor]:
    # Rows are padded to whole chunks, and a response is shorter than the usual one.
    tokens = inputs[0].shape[1]
    chunk = ceil(tokens / ceil(tokens / _MAX_CHUNK_TOKENS))
    return _delta_rule(_UNWRAPPED[0], _UNWRAPPED[1], *inputs, chunk_size=chunk)


@dataclass(frozen=True, slots=True)
class Kernels:
    """What the gated-delta-net layers run."""

    convolve: Kernel = convolve
    delta_rule: Kernel = torch_delta_rule


def fuse(decoder: Any, compiler: str = "inductor") -> Kernels:
    """Compiles the decoder's norms and activations in place, and picks the other kernels."""
    weight = decoder.norm.weight
    generator = torch.Generator().manual_seed(0)

    def noise(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator).to(weight).requires_grad_()

    def compiled(plain: Kernel, *probe: Any, source: Kernel | None = None) -> Kernel:
        fast = torch.compile(source or plain, dynamic=True, backend=compiler)
        return checked(f"compiled {plain.__qualname__}", fast, plain, probe)

    # None of these sees an adapter, so a new version compiles nothing.
    tokens = noise(_PROBE_TOKENS, len(weight))
    kind = type(decoder.norm)
    norm, gate = compiled(kind.forward, decoder.norm, tokens), compiled(_gate, tokens, tokens + 1)
    for module in decoder.modules():
        if type(module) is kind:
            module.forward = partial(_by_rows, norm, module)
        elif hasattr(module, "gate_proj") and decoder.config.hidden_act == "silu":
            module.forward = partial(_gated_mlp, module, gate)

    nets = [layer.linear_attn for layer in decoder.layers if hasattr(layer, "linear_attn")]
    if not nets:
        return Kernels()
    net = nets[0]
    heads = [noise(_PROBE_TOKENS, net.head_v_dim) for _ in range(2)]
    gated_norm = compiled(type(net.norm).forward, net.norm, *heads)
    for each in nets:
        each.norm.forward = MethodType(gated_norm, each.norm)
    rows = noise(2, _PROBE_TOKENS, net.conv_dim)
    convolution = compiled(convolve, rows, net.conv1d.weight, source=_convolve_by_shifts)
    if not find_spec("fla"):
        return Kernels(convolution)
    probe = (
        *(noise(2, _PROBE_TOKENS, net.num_k_heads, net.head_k_dim) for _ in range(2)),
        noise(2, _PROBE_TOKENS, net.num_v_heads, net.head_v_dim),
        -noise(2, _PROBE_TOKENS, net.num_v_heads).float().abs() / 10,
        noise(2, _PROBE_TOKENS, net.num_v_heads).sigmoid(),
        noise(2, net.num_v_heads, net.head_k_dim, net.head_v_dim).float(),
    )
    fla = partial(_delta_rule, *_WRAPPED)
    return Kernels(convolution, checked("fla's delta rule", fla, torch_delta_rule, probe))


def checked(name: str, fast: Kernel, plain: Kernel, probe: Sequence[Any]) -> Kernel:
    """`fast` if it gives the outputs and gradients of `plain` for these arguments."""
    expected = _outputs_and_gradients(plain, probe)
    try:
        pairs = zip(_outputs_and_gradients(fast, probe), expected, strict=True)
        agrees = all((found - right).norm() <= _TOLERANCE * right.norm() for found, right in pairs)
        fault = "" if agrees else "its results differ"
    except Exception as error:  # compilers and drivers raise errors of every kind
        fault = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
    if fault:
        log.warning("Using plain torch, which is slower, in place of %s (%s).", name, fault)
    return plain if fault else fast


@torch.enable_grad()
def _outputs_and_gradients(kernel: Kernel, probe: Sequence[Any]) -> list[Tensor]:
    trained = [getattr(x, "requires_grad", False) for x in probe]
    given = [x.detach().requires_grad_() if t else x for x, t in zip(probe, trained, strict=True)]
    result = kernel(*given)
    outputs = [x.float() for x in (result if isinstance(result, tuple) else [result])]
    total = torch.stack([x.sin().sum() for x in outputs]).sum()
    gradients = torch.autograd.grad(total, [x for x, t in zip(given, trained, strict=True) if t])
    return [*outputs, *(gradient.float() for gradient in gradients)]


def _by_rows(norm: Kernel, module: Any, hidden: Tensor) -> Tensor:
    # Each number of dimensions would be compiled anew, and torch gives up after a few.
    return norm(module, hidden.flatten(0, -2)).view(hidden.shape)


def _gate(gate: Tensor, up: Tensor) -> Tensor:
    return silu(gate) * up


def _gated_mlp(mlp: Any, gate: Kernel, hidden: Tensor) -> Tensor:
    rows = hidden.flatten(0, -2)
    return mlp.down_proj(gate(mlp.gate_proj(rows), mlp.up_proj(rows))).view(hidden.shape)
