"""The shared forward pass. Sampling, scoring, SFT and GRPO all go through `SharedNetwork._run`.

The rules are computed once in a pass, each input once, and so is whatever its responses share.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, takewhile
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.utils.checkpoint import checkpoint

from common.models.vision.adapters import Adapter
from common.models.vision.answers import Ids
from common.models.vision.delta_net import delta_net_layer
from common.models.vision.embedding import Embedder, Row
from common.models.vision.frontend import Frontend
from common.models.vision.logits import Head
from common.models.vision.network import Groups, padded_places
from common.models.vision.prompt import Prompt
from common.models.vision.tree import Level, State, Walk


@dataclass(frozen=True, slots=True)
class Past:
    """A context: what each layer remembers of the rows that were read."""

    states: Sequence[State]
    seen: Tensor  # [rows, columns]
    last_hidden: Tensor  # [rows, width]
    next_positions: Sequence[int]

    def __len__(self) -> int:
        return len(self.next_positions)

    def fork(self, rows: Sequence[int]) -> "Past":
        index = torch.tensor(rows, device=self.seen.device)
        states = [tuple(tensor[index] for tensor in state) for state in self.states]
        positions = [self.next_positions[row] for row in rows]
        return Past(states, self.seen[index], self.last_hidden[index], positions)


@dataclass(frozen=True, slots=True)
class _Branches:
    """One level of the tree: its rows, and the row before that each continues."""

    rows: Sequence[Row]
    parents: Sequence[int]

    @property
    def lengths(self) -> list[int]:
        return [len(row.ids) for row in self.rows]


class SharedNetwork:
    def __init__(self, adapter: Adapter, frontend: Frontend) -> None:
        self._adapter, self._base = adapter, adapter.base
        self._embedder = Embedder(self._base, frontend)
        self._head = Head(self._base, frontend.vocabulary)
        self._rule_ids = frontend.prompter.rule_ids
        self._frozen_rules: Past | None = None

    def tokens(self, prompt: Prompt, group: Sequence[Ids]) -> int:
        return len(prompt.ids) - self._rule_tokens([prompt]) + sum(map(len, set(group)))

    def logprobs(self, prompts: Sequence[Prompt], groups: Groups, recompute: bool) -> Tensor:
        return self._score(*self._tree_of(prompts), groups, recompute)

    def read(self, prompts: Sequence[Prompt]) -> Past:
        return self._extend(*self._tree_of(prompts))

    def logprobs_after(self, context: Past, groups: Groups) -> Tensor:
        return self._score(context, [self._following(context, [()] * len(context))], groups, False)

    def next_logprobs(self, context: Past) -> Tensor:
        return self._head.logprobs(context.last_hidden)

    def step(self, context: Past, ids: Sequence[int]) -> Past:
        return self._extend(context, [self._following(context, [(id,) for id in ids])])

    def _rule_tokens(self, prompts: Sequence[Prompt]) -> int:
        count = len(self._rule_ids)
        return count if all(prompt.ids[:count] == self._rule_ids for prompt in prompts) else 0

    def _tree_of(self, prompts: Sequence[Prompt]) -> tuple[Past | None, list[_Branches]]:
        """The levels to compute, and what they continue. Frozen weights read the rules once."""
        shared = self._rule_tokens(prompts)
        rows = [self._embedder.prompt(prompt).without_first(shared) for prompt in prompts]
        inputs = _Branches(rows, [0] * len(rows))
        if not shared:
            return None, [inputs]
        rules = _Branches([self._embedder.text(self._rule_ids)], [0])
        if not self._adapter.frozen:
            return None, [rules, inputs]
        self._frozen_rules = self._frozen_rules or self._extend(None, [rules])
        return self._frozen_rules, [inputs]

    def _following(self, context: Past, rows: Sequence[Ids]) -> _Branches:
        starts = zip(rows, context.next_positions, strict=True)
        return _Branches([self._embedder.text(*start) for start in starts], range(len(rows)))

    def _extend(self, past: Past | None, tree: Sequence[_Branches]) -> Past:
        hidden, states, seen = self._run(past, tree, keep=True)
        last = tree[-1]
        ends = [end - 1 - sum(last.lengths) for end in accumulate(last.lengths)]
        return Past(states, seen, hidden[ends], [row.next_position for row in last.rows])

    def _score(
        self, past: Past | None, tree: Sequence[_Branches], groups: Groups, recompute: bool
    ) -> Tensor:
        """Adds the responses below the last level, which has a row, maybe empty, for each group."""
        *upper, inputs = tree
        # Nothing is predicted from a response's last token, so that is never computed.
        stems = [_common_start([ids[:-1] for ids in group]) for group in groups]
        trunks = _Branches(list(map(Row.then, inputs.rows, stems)), inputs.parents)
        # Places count the rows of `past`, then this pass's tokens.
        end = len(past or ()) + sum(sum(level.lengths) for level in upper)
        next_place = end + sum(trunks.lengths)
        tails, parents, places = [], [], []
        wanted: dict[tuple[int, int], int] = {}
        for at, (group, stem, trunk) in enumerate(zip(groups, stems, trunks.rows, strict=True)):
            end += len(trunk.ids)
            prompt_end = end - len(stem) - 1 if inputs.rows[at].ids else at
            paths = {}
            for tail in dict.fromkeys(ids[len(stem) : -1] for ids in group):
                own = range(next_place, next_place + len(tail))
                paths[tail], next_place = [prompt_end, *range(end - len(stem), end), *own], own.stop
                if tail:
                    tails.append(self._embedder.text(tail, trunk.next_position))
                    parents.append(at)
            pairs = [zip(paths[ids[len(stem) : -1]], ids, strict=False) for ids in group]
            places.append([[wanted.setdefault(p, len(wanted)) for p in row] for row in pairs])

        levels = [b for b in (*upper, trunks, _Branches(tails, parents)) if any(b.lengths)]
        hidden = [past.last_hidden] if past else []
        if levels:
            hidden.append(self._run(past, levels, recompute=recompute)[0])
        rows, ids = torch.tensor(list(wanted), device=self._base.device).T
        logprobs = self._head.chosen(torch.cat(hidden).index_select(0, rows), ids)
        return pad(logprobs, (0, 1))[torch.tensor(padded_places(places), device=ids.device)]

    def _run(
        self,
        past: Past | None,
        tree: Sequence[_Branches],
        keep: bool = False,
        recompute: bool = False,
    ) -> tuple[Tensor, list[State], Tensor]:
        """Hidden states [tokens, width]; with `keep`, the last level's states; what it has seen."""
        base, decoder = self._base, self._base.decoder
        levels: list[Level] = []
        for branches in tree:
            seen = levels[-1].seen if levels else past.seen if past else None
            levels.append(Level(branches.lengths, branches.parents, seen, base.device))
        hidden, positions = self._embedder.embed([row for level in tree for row in level.rows])
        rotations = decoder.rotary_emb(hidden, positions)

        # A call takes all levels through one layer, so no state crosses a checkpoint.
        def through(layer: Any, hidden: Tensor, state: State) -> tuple[Tensor, State]:
            walk = Walk(levels, state)
            if hasattr(layer, "linear_attn"):
                hidden = delta_net_layer(layer, hidden, walk, base.kernels)
            else:
                hidden = layer(hidden, position_embeddings=rotations, walk=walk)
            return hidden, walk.state if keep else ()

        states = []
        for at, layer in enumerate(decoder.layers):
            arguments = layer, hidden, past.states[at] if past else ()
            if recompute and torch.is_grad_enabled():
                hidden, state = checkpoint(through, *arguments, **base.checkpoint_options)
            else:
                hidden, state = through(*arguments)
            states.append(state)
        return decoder.norm(hidden).squeeze(0), states, levels[-1].seen


def _common_start(rows: Sequence[Ids]) -> Ids:
    alike = takewhile(lambda column: len(set(column)) == 1, zip(*rows, strict=False))
    return tuple(column[0] for column in alike)
