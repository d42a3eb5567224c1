"""Hostile text as HTML: escaped, kept from reordering the page, with nothing in it hidden."""

import re
import unicodedata
from collections.abc import Iterable

from emoji import emoji_list
from markupsafe import Markup, escape

from common.domain.verdict import Evidence

_UNSEEN_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}
# Letters and marks that draw nothing: joiners, fillers, the empty Braille cell, selectors.
_BLANKS = {
    *"\u034f\u115f\u1160\u17b4\u17b5\u180b\u180c\u180d\u180f\u2800\u3164\uffa0",
    *map(chr, (*range(0xFE00, 0xFE10), *range(0xE0100, 0xE01F0))),
}
# Joiners, selectors and tags are part of how an emoji looks.
_IN_EMOJI = re.compile("[\u200d\ufe0e\ufe0f\U000e0020-\U000e007f]")


def _is_unseen(char: str) -> bool:
    return char in _BLANKS or (
        unicodedata.category(char) in _UNSEEN_CATEGORIES and char not in "\n\t"
    )


def _badge(char: str) -> str:
    return f'<span class="unseen" title="{unicodedata.name(char, "")}">U+{ord(char):04X}</span>'


def _pieces(text: str) -> list[str]:
    """The HTML of each code point, worked out once for each that occurs."""
    escaped = {char: escape(char) for char in set(text)}
    shown = escaped | {char: _badge(char) for char in escaped if _is_unseen(char)}
    pieces = [shown[char] for char in text]
    for found in emoji_list(text) if _IN_EMOJI.search(text) else ():
        whole = slice(found["match_start"], found["match_end"])
        pieces[whole] = [escaped[char] for char in text[whole]]
    for line_end in re.finditer("\r\n", text):
        pieces[line_end.start()] = ""
    return pieces


def post_html(text: str, spans: Iterable[Evidence] = (), limit: int | None = None) -> Markup:
    """Marks the `spans`, which may overlap, and cuts the text to `limit` characters."""
    pieces = _pieces(text[:limit])
    marked = bytearray(len(pieces))
    for span in spans:
        marked[span.start : span.end] = b"x" * len(marked[span.start : span.end])
    for run in re.finditer(b"x+", marked):
        pieces[run.start()] = f"<mark>{pieces[run.start()]}"
        pieces[run.end() - 1] = f"{pieces[run.end() - 1]}</mark>"
    ending = "…" if len(pieces) < len(text) else ""
    return Markup(f'<bdi class="post" dir="ltr" lang="zh-Hans">{"".join(pieces)}{ending}</bdi>')
