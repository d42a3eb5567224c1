"""Hostile text as HTML: escaped, kept from reordering the page, with nothing in it hidden."""

import unicodedata
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any

from emoji import emoji_list
from markupsafe import Markup, escape

_UNSEEN_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}
# Letters and marks that draw nothing: joiners, fillers, the empty Braille cell, selectors.
_BLANKS = {
    *"\u034f\u115f\u1160\u17b4\u17b5\u180b\u180c\u180d\u180f\u2800\u3164\uffa0",
    *map(chr, (*range(0xFE00, 0xFE10), *range(0xE0100, 0xE01F0))),
}


def _is_unseen(char: str) -> bool:
    return char in _BLANKS or (
        unicodedata.category(char) in _UNSEEN_CATEGORIES and char not in "\n\t"
    )


def _pieces(text: str) -> list[str]:
    """The HTML of each code point."""
    pieces: list[str] = [escape(char) for char in text]
    if unseen := {at for at, char in enumerate(text) if _is_unseen(char)}:
        for found in emoji_list(text):  # joiners and selectors are part of how an emoji looks
            unseen.difference_update(range(found["match_start"], found["match_end"]))
        for at in unseen:
            name, code = unicodedata.name(text[at], ""), ord(text[at])
            badge = f'<span class="unseen" title="{name}">U+{code:04X}</span>'
            pieces[at] = "" if text[at : at + 2] == "\r\n" else badge
    return pieces


def post_html(text: str | None, spans: Iterable[Any] = (), limit: int | None = None) -> Markup:
    """Marks the `spans`, each with a `start` and an `end` in code points, which may overlap."""
    text = text or ""
    pieces = _pieces(text[:limit])
    marked: set[int] = set()
    for span in spans:
        is_mapping = isinstance(span, Mapping)
        start, end = (span["start"], span["end"]) if is_mapping else (span.start, span.end)
        marked.update(range(max(start, 0), min(end, len(pieces))))
    html = ""
    for is_marked, places in groupby(range(len(pieces)), marked.__contains__):
        run = "".join(pieces[at] for at in places)
        html += f"<mark>{run}</mark>" if is_marked else run
    ending = "…" if len(pieces) < len(text) else ""
    return Markup(f'<bdi class="post" dir="ltr" lang="zh-Hans">{html}{ending}</bdi>')
