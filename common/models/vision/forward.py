"""The forward pass. Sampling, scoring and training all go through `Network._run`.

A prompt is computed once and forked for its responses, and the rules once for all prompts,
wherever that is exact. Elsewhere each response takes a full sequence of its own.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint

from common.models.vision.adapters import Adapter
from common.models.vision.answers import Ids
from common.models.vision.embedding import Embedder, Row
from common.models.vision.frontend import Frontend
from common.models.vision.prompt import Prompt

# Logits over a vocabulary of 250,000 take a megabyte a token.
_LOGIT_CHUNK_TOKENS = 512


@dataclass(frozen=True, slots=True)
class Context:
    """Rows that the model has read. Running more tokens uses it up, so fork it to keep it."""

    cache: Any
    mask: Tensor  # [rows, tokens]
    last_hidden: Tensor  # [rows, width]
    next_positions: Tensor  # [rows]

    def fork(self, rows: Sequence[int]) -> "Context":
        """A copy that has the given rows, each as often as it is named."""
        index = torch.tensor(rows, device=self.mask.device)
        # Recurrent state is updated in place and must be copied. Keys and values are not, and
        # leaving them out of the copy keeps their gradients.
        kept = [getattr(layer, n, None) for layer in self.cache.layers for n in ("keys", "values")]
        cache = copy.deepcopy(self.cache, {id(t): t for t in kept if t is not None})
        cache.reorder_cache(index)
        return Context(cache, self.mask[index], self.last_hidden[index], self.next_positions[index])


class Network:
    """The base model under one adapter. Callers hold `adapter.active()`."""

    def __init__(self, adapter: Adapter, frontend: Frontend, checkpointing: bool) -> None:
        self.adapter = adapter
        self._base = adapter.base
        self._checkpointing = checkpointing
        self._embedder = Embedder(self._base, frontend)
        self._rule_ids = frontend.prompter.rule_ids
        self._frozen_rules: Context | None = None
        self._head = self._base.model.get_output_embeddings()
        # The head may have more rows than the tokenizer has tokens.
        self._never = torch.zeros(self._head.out_features, dtype=torch.bool)
        self._never[frontend.vocabulary.size :] = True
        self._never[list(frontend.vocabulary.placeholder_ids)] = True
        self._never = self._never.to(self._base.device)

    def logprobs(
        self, prompts: Sequence[Prompt], groups: Sequence[Sequence[Ids]]
    ) -> list[list[Tensor]]:
        """For each prompt, the log-probs of each of its responses' tokens."""
        # Checkpointing drops the cache, and recurrent state is overwritten before the backward
        # pass needs it.
        can_fork = self._base.attention_only and not self._checkpointing
        if can_fork or not torch.is_grad_enabled():
            return self.logprobs_after(self.read(prompts), groups)
        rows, starts = [], []
        for prompt, group in zip(prompts, groups, strict=True):
            row = self._embedder.prompt(prompt.ids, prompt.pages)
            rows += [row + self._embedder.text(ids, row.positions.max() + 1) for ids in group]
            starts += [len(prompt.ids) - 1] * len(group)
        self._base.decoder.train(self._checkpointing)
        try:
            hidden, _ = self._run(rows, None, "right", keep=False)
        finally:
            self._base.decoder.eval()
        return self._chosen([h[start:] for h, start in zip(hidden, starts, strict=True)], groups)

    def read(self, prompts: Sequence[Prompt]) -> Context:
        rows = [self._embedder.prompt(prompt.ids, prompt.pages) for prompt in prompts]
        shared = len(self._rule_ids)
        # Padding then lies between the rules and the text, where only attention can skip it.
        if self._base.attention_only and all(p.ids[:shared] == self._rule_ids for p in prompts):
            rules = self._rules().fork([0] * len(rows))
            return self._run([row[shared:] for row in rows], rules, "left")[1]
        return self._run(rows, None, "left")[1]

    def step(self, context: Context, ids: Sequence[int]) -> Context:
        """Adds one token to each row."""
        return self._run(self._following(context, [(id,) for id in ids]), context, "left")[1]

    def logprobs_after(
        self, context: Context, groups: Sequence[Sequence[Ids]]
    ) -> list[list[Tensor]]:
        forked = context.fork([row for row, group in enumerate(groups) for _ in group])
        responses = [ids for group in groups for ids in group]
        hidden, _ = self._run(self._following(forked, responses), forked, "right")
        return self._chosen(list(torch.cat([forked.last_hidden[:, None], hidden], dim=1)), groups)

    def next_logprobs(self, hidden: Tensor) -> Tensor:
        """[rows, vocabulary]: the policy that is both sampled and trained."""
        return self._head(hidden).float().masked_fill(self._never, -torch.inf).log_softmax(-1)

    def _rules(self) -> Context:
        if self._frozen_rules and self.adapter.frozen:
            return self._frozen_rules
        _, rules = self._run([self._embedder.text(self._rule_ids)], None, "left")
        self._frozen_rules = rules if self.adapter.frozen else None
        return rules

    def _following(self, context: Context, rows: Sequence[Ids]) -> list[Row]:
        positions = context.next_positions
        return [self._embedder.text(ids, first) for ids, first in zip(rows, positions, strict=True)]

    def _run(
        self,
        rows: Sequence[Row],
        context: Context | None,
        padding_side: Literal["left", "right"],
        keep: bool = True,
    ) -> tuple[Tensor, Context]:
        """Hidden states [rows, tokens, width], and a context that is good after left padding."""

        def padded(tensors: list[Tensor]) -> Tensor:
            return pad_sequence(tensors, batch_first=True, padding_side=padding_side)

        positions = padded([row.positions for row in rows]).permute(2, 0, 1)
        mask = padded([torch.ones_like(row.positions[:, 0]) for row in rows])
        if context:
            mask = torch.cat([context.mask, mask], dim=1)
        output = self._base.decoder(
            inputs_embeds=padded([row.embeddings for row in rows]),
            attention_mask=mask,
            position_ids=positions.squeeze(0),
            cache=context.cache if context else None,
            use_cache=keep,
        )
        hidden = output.last_hidden_state
        return hidden, Context(output.cache, mask, hidden[:, -1], positions.amax(dim=(0, 2)) + 1)

    def _chosen(self, hidden: list[Tensor], groups: Sequence[Sequence[Ids]]) -> list[list[Tensor]]:
        """`hidden[row][i]` predicts token `i` of that response; no other logits are computed."""

        def gather(states: Tensor, ids: Tensor) -> Tensor:
            return self.next_logprobs(states).gather(1, ids[:, None])[:, 0]

        responses = [ids for group in groups for ids in group]
        states = torch.cat([h[: len(ids)] for h, ids in zip(hidden, responses, strict=True)])
        chosen = torch.tensor([id for ids in responses for id in ids], device=states.device)
        chunks = zip(*(t.split(_LOGIT_CHUNK_TOKENS) for t in (states, chosen)), strict=True)
        recompute = self._checkpointing and torch.is_grad_enabled()
        logprobs = torch.cat(
            [
                checkpoint(gather, *chunk, use_reentrant=False) if recompute else gather(*chunk)
                for chunk in chunks
            ]
        )
        each = iter(logprobs.split([len(ids) for ids in responses]))
        return [[next(each) for _ in group] for group in groups]
