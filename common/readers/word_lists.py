"""Word lists as teams keep them: one a line, separated by commas, or a table's column."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from common.domain.policy import Policy
from common.errors import PaspError
from common.readers.columns import TEXT_HEADINGS, find_columns, matches
from common.readers.examples import storable
from common.readers.options import NO_OPTIONS, ReadOptions
from common.readers.policy_file import default_policy
from common.readers.records import BadRow, excerpt
from common.readers.small_tables import Line, read_lines, split_header
from common.views.pinyin import has_content

log = logging.getLogger(__name__)

MAX_PHRASE_CHARS = 200
EVERY_COLUMN = "all"

_WORD_HEADINGS = (
    "关键词 关键字 敏感词 敏感词汇 违禁词 屏蔽词 禁用词 过滤词 违规词 词语 词条 词汇 "
    "關鍵詞 關鍵字 敏感詞 違禁詞 詞語 keyword keywords word words phrase phrases term"
)
_ANY_HEADING = f"{_WORD_HEADINGS} {TEXT_HEADINGS}"
_SEPARATOR = re.compile(r"[、，,；;|\t\r\n]")
# Unlike a comma, these are no part of a phrase.
_SURE_SEPARATOR = re.compile(r"[、\r\n]")
# An id, a weight, a date or a mark for a missing value.
_NOT_A_WORD = re.compile(r"[\d\W]*")
# Rows with more cells than this are words, wrapped into lines.
_MAX_TABLE_COLUMNS = 4


def usable_phrases(phrases: Iterable[str]) -> list[str]:
    """Each once, in order, without those that could never match."""
    given = dict.fromkeys(storable(phrase).strip() for phrase in phrases)
    if any(len(phrase) > MAX_PHRASE_CHARS for phrase in given):
        raise PaspError(f"A phrase is over {MAX_PHRASE_CHARS} characters. Put one on each line.")
    usable = [phrase for phrase in given if has_content(phrase)]
    if not usable:
        raise PaspError("There is no phrase with a letter, digit or emoji. Give some, or a file.")
    if len(usable) < len(given):
        log.warning("Skipped %d that are only punctuation.", len(given) - len(usable))
    return usable


def denied_label(policy: Policy, category: str) -> str:
    label, known = policy.resolve(category), policy.labels[1:]
    if label is None or label not in known:
        raise PaspError(f"{category!r} is no violation. Choose from: {', '.join(known)}.")
    return label


def read_phrases(
    path: Path, options: ReadOptions = NO_OPTIONS, option: str = "--text-column"
) -> list[str]:
    """Each phrase once, in order. Messages call `options.text_column` by the name `option`."""
    name, chosen = str(path), options.text_column
    lines = [line for line in read_lines(path, options) if not line.cells[0].startswith("# ")]
    by_name = chosen if chosen and not chosen.isdecimal() and chosen != EVERY_COLUMN else None
    header, rows = split_header(lines, name, partial(_is_header, by_name, len(lines) > 1))
    if chosen == EVERY_COLUMN:
        column = None
    elif chosen and not by_name:
        column = int(chosen) - 1
        if column < 0 or not any(row.cell(column) for row in rows):
            raise PaspError(f"{name} has nothing in column {chosen}. Columns count from 1.")
    elif header:
        column = header.index(matches(header, by_name, _ANY_HEADING)[0])
        log.info("%s: the words are those under the heading %s.", name, excerpt(header[column]))
    elif by_name:
        raise PaspError(f"{name} has no column {excerpt(by_name)}. Correct {option}.")
    else:
        column = _column_of_words(rows, name, option)
    cells = [
        (row.number, cell)
        for row in rows
        for cell in (row.cells if column is None else [row.cell(column)])
        if cell
    ]
    return _phrases(cells, name)


def _is_header(by_name: str | None, has_rows: bool, index: int, cells: list[str]) -> bool:
    """评论 or 消息 may be an entry, so they are a heading only where a table seems to begin."""
    if by_name:
        return bool(matches(cells, by_name, ""))
    labelled = bool(find_columns(cells, NO_OPTIONS).label)
    opens_a_table = index == 0 and len(cells) <= _MAX_TABLE_COLUMNS
    usual = _ANY_HEADING if opens_a_table or labelled else _WORD_HEADINGS
    return (has_rows or labelled or len(cells) == 1) and bool(matches(cells, None, usual))


def _column_of_words(rows: list[Line], name: str, option: str) -> int | None:
    """In a file without a header; None if every cell is a word."""
    columns: defaultdict[int, list[str]] = defaultdict(list)
    for row in rows:
        for at, cell in enumerate(row.cells):
            if cell:
                columns[at].append(cell)
    filled = sorted(columns)
    if len(filled) < 2 or len(rows) < 2:
        return None
    wordy = [at for at in filled if not _describes_words(columns[at])]
    if len(wordy) == 1:
        log.info("%s has no header; the words are read from column %d.", name, wordy[0] + 1)
        return wordy[0]
    ragged = len({len(row.cells) for row in rows}) > 1
    if len(wordy) == len(filled) and (ragged or len(filled) > _MAX_TABLE_COLUMNS):
        log.info("%s has several words a line; every cell is read as one.", name)
        return None
    raise PaspError(
        f"{name} has {len(filled)} columns and no header, so it is unclear which hold the words. "
        f"Give the column's number as {option}, or {option} {EVERY_COLUMN}."
    )


def _describes_words(cells: list[str]) -> bool:
    """Whether a column holds numbers or categories, which repeat or are known by name."""
    distinct = set(cells)
    return (
        2 * len(distinct) <= len(cells)
        or all(map(_NOT_A_WORD.fullmatch, distinct))
        or all(map(default_policy().resolve, distinct))
    )


def _phrases(cells: list[tuple[int, str]], name: str) -> list[str]:
    """A lone comma belongs to its phrase, unless most cells have a separator."""
    mostly = 2 * sum(bool(_SEPARATOR.search(cell)) for _, cell in cells) > len(cells)
    phrases: dict[str, None] = {}
    kept_whole = []
    for line, cell in cells:
        parts = [part.strip() for part in _SEPARATOR.split(cell) if part.strip()]
        if len(parts) == 2 and not mostly and not _SURE_SEPARATOR.search(cell):
            parts = [cell]
            kept_whole.append(line)
        if any(len(part) > MAX_PHRASE_CHARS for part in parts):
            problem = f"a phrase is over {MAX_PHRASE_CHARS} characters. Put one on each line."
            raise BadRow(name, line, problem)
        phrases.update(dict.fromkeys(parts))
    if kept_whole:
        log.warning(
            "%s: %d entries, from line %d, hold one comma or the like and are kept whole.",
            *(name, len(kept_whole), kept_whole[0]),
        )
    return list(phrases)
