"""Tokens as a tree: the rules, the inputs that follow them, and the responses to each input.

A pass holds each token once, in one unpadded sequence, level after level. Most of a layer treats
every token alike and runs on that. Only what mixes tokens needs the tree, and takes a `Walk`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

# What a layer remembers of some rows. Each tensor is [rows, ...] and is never changed in place.
State = tuple[Tensor, ...]


class Level:
    """Rows of tokens. Row `i` continues row `parents[i]` of the level before, and may be empty."""

    def __init__(
        self,
        lengths: Sequence[int],
        parents: Sequence[int],
        seen_before: Tensor | None,
        device: torch.device,
    ) -> None:
        self.rows, self.width, self.tokens = len(lengths), max(lengths), sum(lengths)
        self.padded = self.tokens < self.rows * self.width
        # Worked out on the CPU, since `nonzero` would wait for the GPU.
        sizes, columns = torch.tensor(lengths), torch.arange(self.width)
        real = columns < sizes[:, None]
        spread = ((sizes.cumsum(0) - sizes)[:, None] + columns).clamp(max=self.tokens - 1)
        self.lengths, self.real = sizes.to(device), real.to(device)
        self._spread = spread.flatten().to(device)
        self._packed = real.flatten().nonzero()[:, 0].to(device)
        self._parents: Tensor | None = None
        # [rows, columns of all levels so far]: false at padding.
        self.seen = self.real
        if seen_before is not None:
            if list(parents) != list(range(len(seen_before))):
                self._parents = torch.tensor(parents, device=device)
            self.seen = torch.cat([*self.inherit((seen_before,)), self.real], dim=1)
        self._bias: Tensor | None = None

    def inherit(self, state: State) -> State:
        """Each row's copy of its parent's state. Gradients add up on their way back."""
        if self._parents is None:
            return state
        return tuple(tensor.index_select(0, self._parents) for tensor in state)

    def pad(self, tokens: Tensor) -> Tensor:
        """[rows, width, ...] from [tokens, ...]. Padding is on the right, and arbitrary."""
        spread = tokens.index_select(0, self._spread) if self.padded else tokens
        return spread.unflatten(0, (self.rows, self.width))

    def pack(self, rows: Tensor) -> Tensor:
        tokens = rows.flatten(0, 1)
        return tokens.index_select(0, self._packed) if self.padded else tokens

    def attention_bias(self, copies: int, dtype: torch.dtype) -> Tensor:
        """[rows * copies, 1, width, columns], made once for all layers."""
        if self._bias is None:
            columns = self.seen.shape[1]
            causal = self.seen.new_ones(self.width, columns).tril(columns - self.width)
            hidden = ~(self.seen[:, None] & causal).repeat_interleave(copies, dim=0)[:, None]
            self._bias = torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, -torch.inf)
        return self._bias


@dataclass(slots=True)
class Walk:
    """One layer's way down the levels. `state` is that of the rows reached so far, if any."""

    levels: Sequence[Level]
    state: State

    def mix(self, mixer: Callable[..., tuple[Tensor, State]], *inputs: Tensor) -> Tensor:
        """Calls `mixer(level, state, *rows)` for each level. In and out are [tokens, ...]."""
        sizes = [level.tokens for level in self.levels]
        outputs = []
        for level, *parts in zip(self.levels, *(x.split(sizes) for x in inputs), strict=True):
            output, self.state = mixer(level, level.inherit(self.state), *map(level.pad, parts))
            outputs.append(level.pack(output))
        return torch.cat(outputs)
