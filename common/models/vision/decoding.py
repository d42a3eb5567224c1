"""Token-by-token decoding, in place of `generate`, which applies a checkpoint's own defaults."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from common.models.vision.network import Context, Network


@dataclass(slots=True)
class Decoded:
    ids: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)


def decode(
    network: Network,
    context: Context,
    max_tokens: int,
    is_last: Callable[[int], bool],
    generator: torch.Generator | None = None,
) -> list[Decoded]:
    """Continues each row of `context`: at temperature 1 with a generator, else greedily."""
    results = [Decoded() for _ in range(len(context))]
    going = results
    while True:
        logprobs = network.next_logprobs(context)
        if generator is None:
            chosen = logprobs.argmax(-1, keepdim=True)
        else:
            chosen = torch.multinomial(logprobs.exp(), 1, generator=generator)
        ids, values = chosen[:, 0].tolist(), logprobs.gather(1, chosen)[:, 0].tolist()
        for result, id, logprob in zip(going, ids, values, strict=True):
            result.ids.append(id)
            result.logprobs.append(logprob)
        rows = [row for row, id in enumerate(ids) if not is_last(id)]
        if not rows or len(going[0].ids) == max_tokens:
            return results
        if len(rows) < len(going):
            context, going = context.fork(rows), [going[row] for row in rows]
        context = network.step(context, [ids[row] for row in rows])
