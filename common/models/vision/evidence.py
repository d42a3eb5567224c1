"""Spans that speak for a label, found from a model's intent or, failing that, its scores."""

import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from pypinyin import Style, pinyin

from common.domain.verdict import Evidence
from common.views.pinyin import content_of, pinyin_view

MAX_SPANS = 5
# Each costs one more reading of the text.
MAX_CLAUSES = 4

_CLAUSE_BREAK = re.compile(r"[，。！？；、,!?;\n]")
# A single syllable, or a few letters or digits, would match by chance.
_MIN_UNITS = 2
_MIN_ASCII_CHARS = 4


def locate(
    texts: Sequence[str],
    intents: Sequence[str],
    label_indices: Sequence[int],
    logits_of: Callable[[Sequence[str]], NDArray[np.float32]],
) -> list[list[Evidence]]:
    """Empty only for a text with nothing to read."""
    return [
        by_sound(text, intent) or by_occlusion(text, label_index, logits_of)
        for text, intent, label_index in zip(texts, intents, label_indices, strict=True)
    ]


def by_sound(text: str, intent: str) -> list[Evidence]:
    """Where the text sounds like words of the intent, which are its reading; longest first."""
    view = pinyin_view(text)
    units: list[str] = []
    sounds: list[str] = []
    for phrase in map(pinyin_view, _CLAUSE_BREAK.split(intent)):
        units += [*phrase.units, ""]
        sounds += [*phrase.sounds, "end of phrase"]
    wanted = set(sounds)
    unmatched = [_heard_as(*pair, wanted) for pair in zip(view.units, view.sounds, strict=True)]
    found: list[Evidence] = []
    while len(found) < MAX_SPANS:
        matcher = SequenceMatcher(None, unmatched, sounds, autojunk=False)
        first, in_intent, size = matcher.find_longest_match()
        if size < _MIN_UNITS:
            break
        unmatched[first : first + size] = ["matched"] * size
        reading = "".join(units[in_intent : in_intent + size])
        if not reading.isascii() or len(reading) >= _MIN_ASCII_CHARS:
            start, end = view.starts[first], view.ends[first + size - 1]
            found.append(Evidence(start, end, text[start:end], reading))
    return found


def by_occlusion(
    text: str, label_index: int, logits_of: Callable[[Sequence[str]], NDArray[np.float32]]
) -> list[Evidence]:
    """The clause that the label misses most, then any that it misses half as much."""
    clauses = _clauses(text)
    if len(clauses) < 2:
        return clauses
    logits = logits_of([text, *(text[: c.start] + text[c.end :] for c in clauses)])
    others = np.logaddexp.reduce(np.delete(logits, label_index, axis=1), axis=1)
    log_odds = logits[:, label_index] - others
    drops = log_odds[0] - log_odds[1:]
    best, *rest = np.argsort(-drops, kind="stable")
    return [clauses[best], *(clauses[i] for i in rest if drops[i] > abs(drops[best]) / 2)]


def _heard_as(unit: str, sound: str, wanted: set[str]) -> str:
    """A disguise may rely on another reading of its character: 勒 is lei, but le in 白家勒."""
    readings = pinyin(unit, style=Style.NORMAL, heteronym=True)[0]
    return next((reading for reading in (sound, *readings) if reading in wanted), sound)


def _clauses(text: str) -> list[Evidence]:
    """At most `MAX_CLAUSES` spans that together hold all that is read."""
    chars, offsets = content_of(text)
    if not chars:
        return []
    gaps = enumerate(pairwise(offsets), start=1)
    firsts = [0, *(i for i, (left, right) in gaps if _CLAUSE_BREAK.search(text, left, right))]
    count = min(len(firsts), MAX_CLAUSES)
    cuts = [*(firsts[i * len(firsts) // count] for i in range(count)), len(chars)]
    clauses = []
    for first, after in pairwise(cuts):
        start, end = offsets[first], offsets[after - 1] + 1
        clauses.append(Evidence(start, end, text[start:end], chars[first:after]))
    return clauses
