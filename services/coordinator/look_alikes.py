"""Finds the rows that share a post's wording but not its verdict.

Trained beside a fix, they keep the post's ordinary words from deciding other posts.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from operator import add

import numpy as np

from common.domain.example import Source
from common.views.text import fold

LOOK_ALIKES = 100
# A row with this much of a post's wording is the same post, and would only fight its fix.
SAME_FROM = 0.6
MAX_ROW_CHARS = 300


def look_alikes(posts: Sequence[Source], rows: Sequence[Source]) -> dict[int, list[int]]:
    """By each post's id, the ids of the nearest rows of the other kind."""
    wordings = {post.id: _wording(post.text) for post in posts}
    wanted = set().union(*wordings.values())
    holders: dict[str, list[int]] = defaultdict(list)
    sizes = np.ones(len(rows))
    for at, row in enumerate(rows):
        wording = _wording(row.text[:MAX_ROW_CHARS])
        sizes[at] += len(wording)
        for gram in wording & wanted:
            holders[gram].append(at)
    harmful = np.array([row.harmful for row in rows], bool)
    found = {}
    for post in posts:
        shared, weight = np.zeros(len(rows)), np.zeros(len(rows))
        for gram in wordings[post.id] & holders.keys():
            shared[holders[gram]] += 1
            weight[holders[gram]] += math.log(1 + len(rows) / len(holders[gram])) ** 2
        same = shared >= SAME_FROM * (sizes + len(wordings[post.id]) - shared)
        likeness = weight / np.sqrt(sizes) * (harmful != post.harmful) * ~same
        nearest = np.argsort(-likeness, kind="stable")[:LOOK_ALIKES]
        found[post.id] = [rows[at].id for at in nearest if likeness[at] > 0]
    return found


def _wording(text: str) -> set[str]:
    chars = [char for char in fold(text) if char.isalpha()]
    return {*chars, *map(add, chars, chars[1:])}
