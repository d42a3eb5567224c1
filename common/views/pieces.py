"""Puts together a message that is shared out among brackets, fields, cells, turns or items."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice

Span = tuple[int, int]

_OPENING, _CLOSING = r'(\[{<（【「『《〔〈“"', r')\]}>）】」』》〕〉”"'
_BRACKETED = re.compile(rf"([{_OPENING}])([^{_OPENING}\n]{{1,40}}?)[{_CLOSING}]")
# Each of these finds a label and a piece. Pieces with one label belong together.
_BY_LABEL = (
    re.compile(r"(\*)([^*\n]{1,12})\*"),
    re.compile(r"<(\w{1,9})>([^<\n]+)<"),
    re.compile(r'([:=]) ?"([^"\n]+)"'),
    # A chat as JSON: the speaker, then what is said.
    re.compile(r'": ?"([^"\n]{1,12})", ?"\w{1,12}": ?"([^"\n]+)"'),
)
_TRAILING_OFF = re.compile(r"(?:^|(?<=[。！？～\n…]))([^。！？～\n…]+)…")

_COLON = r"(?:[:：=]| [>=→] )"
_LONGEST_LABEL = 9
# A field or a turn runs as far as the next label.
_FIELD = re.compile(
    rf"{_COLON} ?([^:：\n;；]+?)(?=$|[\n;；:：]|[ &][^ &:：\n]{{1,{_LONGEST_LABEL}}}{_COLON})"
)
_LABEL = re.compile(r"\w*$")
_NUMERALS = "一二三四五六七八九"
# The labels of numbered fields count as one.
_UNNUMBERED = str.maketrans("", "", f"{_NUMERALS}0123456789")

_ITEM_NUMBER = re.compile(rf"(?:(?<![\d{_NUMERALS}])([1-9{_NUMERALS}])\w?[)）、，:：]|([①-⑨])) ?")
_ITEM = re.compile(r"[^。！？；\n]+?(?=$|[。！？；\n]| \s)")

_ROW = re.compile(r"^[^|\t\n]*[|\t].*", re.MULTILINE)
_CELL = re.compile(r"[^|\t]+")
MAX_COLUMNS = 3

_BLANK = re.compile(r"_{2,}|＿+|□{2}|[(（\[][ \u3000?？][)）\]]")
_ANSWER = re.compile(r"(?:[:：是【①-⑨]|[A-D]\.)([^\W①-⑨]{1,8})")
MAX_ANSWERS = 3


def gathered(text: str) -> Iterator[list[int]]:
    """Each set of pieces that belong together, as the offsets of their characters."""
    for spans in _sets(text):
        if len(spans) > 1:
            yield [at for span in spans for at in range(*span)]


def _sets(text: str) -> Iterator[list[Span]]:
    bracketed = list(_BRACKETED.finditer(text))
    yield [piece.span(2) for piece in bracketed]
    for pieces in (bracketed, *(pattern.finditer(text) for pattern in _BY_LABEL)):
        yield from _together((piece[1], piece.span(2)) for piece in pieces)
    if "…" in text:
        yield [piece.span(1) for piece in _TRAILING_OFF.finditer(text)]
    yield _items(text)
    yield from chain(_fields(text), _columns(text), _filled_in(text))


def _together(pieces: Iterable[tuple[str | int, Span]]) -> Iterable[list[Span]]:
    spans = defaultdict(list)
    for label, span in pieces:
        spans[label].append(span)
    return spans.values()


def _fields(text: str) -> Iterator[list[Span]]:
    """What follows labels; then what follows one label, such as a speaker."""
    fields = list(_FIELD.finditer(text))
    yield [field.span(1) for field in fields]
    yield from _together((_label_before(text, field.start()), field.span(1)) for field in fields)


def _label_before(text: str, colon: int) -> str:
    label = _LABEL.search(text, max(0, colon - _LONGEST_LABEL), colon)
    return label[0].translate(_UNNUMBERED) if label else ""


def _items(text: str) -> list[Span]:
    """What follows a first, a second and so on, each to the end of its sentence."""
    numbers: list[re.Match[str]] = []
    for number in _ITEM_NUMBER.finditer(text):
        value = unicodedata.numeric(number[1] or number[2])
        if value == len(numbers) + 1:
            numbers.append(number)
        elif value == len(numbers) == 1:
            numbers = [number]
    ends = [*(number.start() for number in numbers[1:]), len(text)]
    items = (_ITEM.match(text, n.end(), end) for n, end in zip(numbers, ends, strict=False))
    return [item.span() for item in items if item]


def _columns(text: str) -> Iterable[list[Span]]:
    """Of a table, below its header."""
    rows = islice(_ROW.finditer(text), 1, None) if "|" in text or "\t" in text else ()
    return _together(
        (column, cell.span())
        for row in rows
        for column, cell in enumerate(islice(_CELL.finditer(text, *row.span()), MAX_COLUMNS))
    )


def _filled_in(text: str) -> Iterator[list[Span]]:
    """The text with each answer that is offered for its blank."""
    blank = _BLANK.search(text)
    answers = list(islice(_ANSWER.finditer(text, blank.end()), MAX_ANSWERS)) if blank else []
    if not (blank and answers):
        return
    opening = max(text.rfind(mark, 0, blank.start()) for mark in "\n：。？") + 1
    # What announces the answers follows the last space.
    space = text.rfind(" ", blank.end(), answers[0].start())
    closing = answers[0].start() if space < 0 else space
    for answer in answers:
        yield [(opening, blank.start()), answer.span(1), (blank.end(), closing)]
