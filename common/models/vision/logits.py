"""From hidden states to log-probs under the policy that is both sampled and trained."""

import torch
from torch import Tensor

from common.models.vision.adapters import Base
from common.models.vision.vocabulary import Vocabulary

# Logits over a vocabulary of 250,000 take a megabyte a token.
_CHUNK_TOKENS = 512


class Head:
    def __init__(self, base: Base, vocabulary: Vocabulary) -> None:
        self._linear = base.model.get_output_embeddings()
        # The head may have more rows than the tokenizer has tokens.
        never = [*vocabulary.placeholder_ids, *range(vocabulary.size, self._linear.out_features)]
        self._never = torch.tensor(never, device=base.device)

    def normalised(self, logits: Tensor) -> Tensor:
        """[rows, vocabulary]"""
        return logits.float().index_fill(1, self._never, -torch.inf).log_softmax(1)

    def logprobs(self, hidden: Tensor) -> Tensor:
        return self.normalised(self._linear(hidden))

    def chosen(self, hidden: Tensor, ids: Tensor) -> Tensor:
        """The log-prob of `ids[i]` after `hidden[i]`. No more than a chunk of logits ever exists.

        The head is frozen, so each log-prob's slope in its hidden state is all that a backward
        pass needs. It is taken at once, while the chunk is at hand.
        """
        values, slopes = [], []
        with torch.no_grad():
            chunks = hidden.split(_CHUNK_TOKENS), ids[:, None].split(_CHUNK_TOKENS)
            for states, wanted in zip(*chunks, strict=True):
                logprobs = self.logprobs(states)
                values.append(logprobs.gather(1, wanted)[:, 0])
                if hidden.requires_grad:
                    surplus = logprobs.exp_().scatter_(1, wanted, values[-1].expm1()[:, None])
                    slopes.append(-(surplus.to(hidden.dtype) @ self._linear.weight))
        if not slopes:
            return torch.cat(values)
        return torch.cat(values) + ((hidden - hidden.detach()) * torch.cat(slopes)).sum(dim=1)
