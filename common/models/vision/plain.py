"""The plain path: the model's own forward pass on one whole sequence at a time.

It assumes nothing about the layers or the cache, so it suits any image-text architecture, and it
is slow: nothing is shared, and each sampled token costs a whole pass.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import torch
from torch import Tensor
from torch.nn.functional import pad

from common.models.vision.adapters import Adapter
from common.models.vision.answers import Ids
from common.models.vision.frontend import Frontend
from common.models.vision.logits import Head
from common.models.vision.network import Groups, padded_places
from common.models.vision.processed import Inputs, inputs_of
from common.models.vision.prompt import Prompt


@dataclass(frozen=True, slots=True)
class Sequences:
    """A context: each row's prompt, and the tokens that follow it."""

    rows: Sequence[tuple[Inputs, Ids]]

    def __len__(self) -> int:
        return len(self.rows)

    def fork(self, rows: Sequence[int]) -> "Sequences":
        return Sequences([self.rows[row] for row in rows])


class PlainNetwork:
    def __init__(self, adapter: Adapter, frontend: Frontend) -> None:
        self._base, self._frontend = adapter.base, frontend
        self._head = Head(self._base, frontend.vocabulary)

    def tokens(self, prompt: Prompt, group: Sequence[Ids]) -> int:
        return sum(len(prompt.ids) + len(ids) for ids in group)

    def logprobs(self, prompts: Sequence[Prompt], groups: Groups, recompute: bool) -> Tensor:
        # transformers checkpoints in training mode only.
        self._base.decoder.train(recompute and torch.is_grad_enabled())
        try:
            return self.logprobs_after(self.read(prompts), groups)
        finally:
            self._base.decoder.eval()

    def read(self, prompts: Sequence[Prompt]) -> Sequences:
        return Sequences([(inputs_of(prompt, self._frontend), ()) for prompt in prompts])

    def logprobs_after(self, context: Sequences, groups: Groups) -> Tensor:
        device, chosen = self._base.device, []
        for (inputs, lead), group in zip(context.rows, groups, strict=True):
            for ids in group:
                logprobs = self._last_logprobs(inputs, lead + ids[:-1], len(ids))
                chosen.append(logprobs.gather(1, torch.tensor(ids, device=device)[:, None])[:, 0])
        counter = count()
        places = [[[next(counter) for _ in ids] for ids in group] for group in groups]
        return pad(torch.cat(chosen), (0, 1))[torch.tensor(padded_places(places), device=device)]

    def next_logprobs(self, context: Sequences) -> Tensor:
        return torch.cat([self._last_logprobs(*row, 1) for row in context.rows])

    def step(self, context: Sequences, ids: Sequence[int]) -> Sequences:
        rows = zip(context.rows, ids, strict=True)
        return Sequences([(inputs, (*lead, id)) for (inputs, lead), id in rows])

    def _last_logprobs(self, inputs: Inputs, following: Ids, tokens: int) -> Tensor:
        prompt = inputs["input_ids"]
        # Whatever has a value for each token marks images, and a response is text.
        extended = {
            name: pad(value, (0, len(following))) if value.shape == prompt.shape else value
            for name, value in inputs.items()
        }
        extended["input_ids"] = torch.cat([prompt, prompt.new_tensor([following])], dim=1)
        model = self._base.model
        on_device = {
            name: value.to(self._base.device, model.dtype if value.is_floating_point() else None)
            for name, value in extended.items()
        }
        logits = model(**on_device, use_cache=False, logits_to_keep=tokens).logits
        return self._head.normalised(logits[0, -tokens:])
