"""Finds texts that are the same but for styling, contacts and a few characters."""

import re
from collections.abc import Iterable, Sequence
from operator import add

import numpy as np
from numpy.typing import NDArray
from rensa import RMinHash

from common.views.text import fold

# The Jaccard similarity of two texts' pairs of adjacent tokens.
MIN_SIMILARITY = 0.6
_SLOTS = 128
_BAND_SLOTS = 4
_CHUNK_ROWS = 4096

# Links, accounts and numbers: what a spammer changes between copies of one post.
_CONTACT = re.compile(
    r"(?:https?://|www\.)[!-~]+"
    r"|(?<![a-z0-9])(?:[a-z]*\d[a-z0-9]*|[a-z]+(?:@[a-z0-9]+)?\.(?:com|cn|net|cc|top|vip)\b)"
    r"|[零一二三四五六七八九]{5,}"
)
_CONTACTS = re.compile(r"0(?:[\W_]*0)+")
_TOKEN = re.compile(r"[a-z]+|[^\W_]")


def _shingles(text: str) -> list[str]:
    folded = fold(text)
    tokens = _TOKEN.findall(_CONTACTS.sub("0", _CONTACT.sub("0", folded)))
    return list(map(add, tokens, tokens[1:])) or tokens or [folded.strip()]


def _signatures(texts: Sequence[str]) -> NDArray[np.uint32]:
    signatures = np.empty((len(texts), _SLOTS), np.uint32)
    for start in range(0, len(texts), _CHUNK_ROWS):
        shingles = list(map(_shingles, texts[start : start + _CHUNK_ROWS]))
        digests = RMinHash.digests_from_token_sets(shingles, _SLOTS, 0)
        signatures[start : start + _CHUNK_ROWS] = digests
    return signatures


def similar_pairs(texts: Sequence[str]) -> set[tuple[int, int]]:
    """Pairs (earlier, later) of indexes, enough to connect each set of near-duplicates.

    A text is compared only with the first and the latest before it in each of its buckets.
    So a million copies of one post take linear time, and later texts alter no earlier pair.
    """
    signatures = _signatures(texts)
    weights = np.random.default_rng(0).integers(2**63, size=_SLOTS, dtype=np.uint64) | np.uint64(1)
    bands = [slice(start, start + _BAND_SLOTS) for start in range(0, _SLOTS, _BAND_SLOTS)]
    pairs: set[tuple[int, int]] = set()
    # The last band is the whole signature, so that exact copies always meet.
    for band in (*bands, slice(None)):
        keys = signatures[:, band] @ weights[band]
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        repeats = np.flatnonzero(keys[1:] == keys[:-1]) + 1
        later = order[repeats]
        for earlier in (order[np.searchsorted(keys, keys[repeats])], order[repeats - 1]):
            close = (signatures[earlier] == signatures[later]).mean(axis=1) >= MIN_SIMILARITY
            pairs.update(zip(earlier[close].tolist(), later[close].tolist(), strict=True))
    return pairs


def clusters(count: int, pairs: Iterable[tuple[int, int]]) -> list[list[int]]:
    """The connected sets of `range(count)`, each in order."""
    parents = list(range(count))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    for earlier, later in pairs:
        parents[root(later)] = root(earlier)
    members: dict[int, list[int]] = {}
    for index in range(count):
        members.setdefault(root(index), []).append(index)
    return list(members.values())
