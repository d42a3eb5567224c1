"""Finds texts that are the same but for styling, contacts and a few characters."""

import re
import zlib
from collections.abc import Iterable, Sequence
from operator import add

import numpy as np
from numpy.typing import NDArray
from rensa import RMinHash
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from common.views.text import fold

Signatures = NDArray[np.uint16]

# The Jaccard similarity of two texts' pairs of adjacent tokens.
MIN_SIMILARITY = 0.6
_SLOTS = 128
_CHUNK_ROWS = 4096
_PROBE = "週末爬山 Ｈiking，电话 555-0100，三四五六七，见 www.example.com/a ①"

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
    return list(map(add, tokens, tokens[1:])) or tokens or ["".join(folded.split())]


def signatures_of(texts: Sequence[str]) -> Signatures:
    """The share of slots in which two agree estimates the texts' similarity."""
    signatures = np.empty((len(texts), _SLOTS), np.uint16)
    for start in range(0, len(texts), _CHUNK_ROWS):
        shingles = list(map(_shingles, texts[start : start + _CHUNK_ROWS]))
        digests = RMinHash.digests_from_token_sets(shingles, _SLOTS, 0)
        signatures[start : start + _CHUNK_ROWS] = np.array(digests, np.uint32) & 0xFFFF
    return signatures


def signing_method() -> int:
    """Changes when signatures would, as they may with an upgrade of pasp or of its libraries."""
    return zlib.crc32(signatures_of([_PROBE]).tobytes())


def similar_pairs(texts: Sequence[str]) -> set[tuple[int, int]]:
    """Pairs (earlier, later) of indexes, enough to connect each set of near-duplicates."""
    return pairs_among(signatures_of(texts), np.arange(len(texts)))


def pairs_among(signatures: Signatures, order: NDArray[np.intp]) -> set[tuple[int, int]]:
    """As `similar_pairs`, with the rows taken in this order.

    A text is compared only with the first and the latest before it in each of its buckets.
    So a million copies of one post take linear time, and later texts alter no earlier pair.
    """
    bands = signatures.view(np.uint64)  # four slots each
    weights = np.random.default_rng(0).integers(2**63, size=bands.shape[1], dtype=np.uint64)
    pairs: set[tuple[int, int]] = set()
    # The last band is the whole signature, so that exact copies always meet.
    for band in (*bands.T, bands @ (weights | np.uint64(1))):
        rows = order[np.argsort(band[order], kind="stable")]
        keys = band[rows]
        repeats = np.flatnonzero(keys[1:] == keys[:-1]) + 1
        later = rows[repeats]
        for earlier in (rows[np.searchsorted(keys, keys[repeats])], rows[repeats - 1]):
            close = (signatures[earlier] == signatures[later]).mean(axis=1) >= MIN_SIMILARITY
            pairs.update(zip(earlier[close].tolist(), later[close].tolist(), strict=True))
    return pairs


def clusters(count: int, pairs: Iterable[tuple[int, int]]) -> list[list[int]]:
    """The connected sets of `range(count)`, each in order."""
    members: dict[int, list[int]] = {}
    for index, cluster in enumerate(_cluster_of_each(count, pairs).tolist()):
        members.setdefault(cluster, []).append(index)
    return list(members.values())


def connected_to(chosen: NDArray[np.bool_], pairs: Iterable[tuple[int, int]]) -> NDArray[np.bool_]:
    cluster = _cluster_of_each(len(chosen), pairs)
    return np.isin(cluster, cluster[chosen])


def _cluster_of_each(count: int, pairs: Iterable[tuple[int, int]]) -> NDArray[np.int32]:
    ends = np.array(list(pairs), np.int32).reshape(-1, 2).T
    graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(count, count))
    return connected_components(graph, directed=False)[1]
