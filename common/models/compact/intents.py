"""Finds the vocabulary's terms in a text by their sound, and ranks them as its intent."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from common.models.compact.encoding import Encoded
from common.models.compact.positions import Judged
from common.models.compact.stretches import Indices, counting
from common.models.compact.terms import LONGEST_TERM

# The optimiser's one rate suits the patterns; these few weights need a larger one.
SCALE = 30.0
_ABSENT = -30.0


@dataclass(frozen=True, slots=True)
class Mentions:
    """Term `terms[i]` may stand at `positions[i]`, in order of position.

    `likeness` is [mentions, 3]: the shares of its characters and of its sounds that match, and
    half its length, each less 1.
    """

    terms: Indices
    positions: Indices
    likeness: Tensor


@dataclass(frozen=True, slots=True)
class Intents:
    """Both are [texts, candidates]. The first candidate of every text is no term at all."""

    terms: Tensor
    logprobs: Tensor


class TermFinder:
    """`characters` and `sounds` are [terms, LONGEST_TERM], padded with zeros.

    Terms are matched by `onsets`, which maps each sound to its first two letters: a character's
    other readings often share those, as lei and le do.
    """

    def __init__(self, characters: Indices, sounds: Indices, onsets: Indices) -> None:
        self._characters, self._sounds, self._onsets = characters, sounds, onsets
        self._sizes = (sounds > 0).sum(axis=1)
        self._width = int(onsets.max()) + 1
        keys = onsets[sounds[1:, 0]] * self._width + onsets[sounds[1:, 1]]
        self._by_key = 1 + np.argsort(keys, kind="stable")
        self._counts = np.bincount(keys, minlength=self._width**2)
        self._firsts = self._counts.cumsum() - self._counts

    def find(self, encoded: Encoded) -> Mentions:
        positions, terms = self._candidates(encoded)
        spans = positions[:, None] + np.arange(LONGEST_TERM)
        wanted, heard = self._sounds[terms], encoded.sounds[spans]
        sizes, same_sounds = self._sizes[terms], ((wanted == heard) & (wanted > 0)).sum(axis=1)
        kept = same_sounds >= np.maximum(2, sizes - 1)
        terms, sizes, spans = terms[kept], sizes[kept], spans[kept]
        written = self._characters[terms]
        same_characters = ((written == encoded.characters[spans]) & (written > 0)).sum(axis=1)
        likeness = np.stack([same_characters / sizes, same_sounds[kept] / sizes, sizes / 2], 1)
        return Mentions(terms, positions[kept], torch.from_numpy(likeness - 1).float())

    def _candidates(self, encoded: Encoded) -> tuple[Indices, Indices]:
        """Positions and terms whose onsets agree. Most fail, so they are sifted sound by sound."""
        onsets = self._onsets[encoded.sounds]
        keys = onsets[:-1] * self._width + onsets[1:]
        counts = self._counts[keys]
        positions = np.repeat(np.arange(len(keys)), counts)
        terms = self._by_key[np.repeat(self._firsts[keys], counts) + counting(counts)]
        # Only one sound of a term may differ.
        first, second = (self._sounds[terms, at] == encoded.sounds[positions + at] for at in (0, 1))
        kept = np.flatnonzero(np.where(self._sizes[terms] > 2, first | second, first & second))
        positions, terms = positions[kept], terms[kept]
        # Every reading ends with two blanks, so a term that starts in it never reaches past them.
        for at in range(2, LONGEST_TERM):
            wanted = self._sounds[terms, at]
            kept = np.flatnonzero((wanted == 0) | (self._onsets[wanted] == onsets[positions + at]))
            positions, terms = positions[kept], terms[kept]
        return positions, terms


class IntentHead(nn.Module):
    """It reads the verdict's margins but sends no gradient back, so it cannot unsettle them."""

    def __init__(self, terms: int) -> None:
        super().__init__()
        self.salience = nn.Parameter(torch.zeros(terms))
        self.by_cue = nn.Parameter(torch.tensor([2.0, 2.0, 1.0, 1.0, 1.0]) / SCALE)

    def forward(self, encoded: Encoded, mentions: Mentions, judged: Judged) -> Intents:
        owners, positions = encoded.owners[mentions.positions], mentions.positions
        firsts, lasts = judged.riskiest.numpy()[:2, owners]
        inside = (firsts <= positions) & (positions < lasts)
        risks = judged.margins.amax(dim=1)
        around = (risks[positions] + risks[positions + 1]).tanh()
        cues = torch.column_stack([mentions.likeness, torch.from_numpy(inside), around])
        logits = SCALE * ((cues * self.by_cue).sum(dim=1) + 4 * self.salience[mentions.terms])

        texts, vocabulary = encoded.count, len(self.salience)
        keys, key_of = np.unique(owners * vocabulary + mentions.terms, return_inverse=True)
        counts = np.bincount(keys // vocabulary, minlength=texts)
        width = 1 + int(counts.max(initial=0))
        cells = torch.from_numpy(keys // vocabulary * width + 1 + counting(counts))
        terms = torch.zeros(texts * width, dtype=torch.int64)
        terms[cells] = torch.from_numpy(keys % vocabulary)
        table = torch.full((texts, width), _ABSENT)
        table[:, 0] = 0
        table = table.flatten().scatter_reduce(0, cells[key_of], logits, "amax")
        return Intents(terms.view(texts, width), table.view(texts, width).log_softmax(dim=1))
