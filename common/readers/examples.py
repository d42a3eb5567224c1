"""Labelled files into examples."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from common.domain.example import Example
from common.domain.policy import Policy, label_key
from common.errors import PaspError
from common.readers.columns import find_columns, missing_column
from common.readers.decoding import without_surrogates
from common.readers.options import NO_OPTIONS, ReadOptions
from common.readers.records import BadRow, excerpt
from common.readers.table import Row, Table, open_table

log = logging.getLogger(__name__)

_WHOLE_NUMBER = re.compile(r"(?<=\d)\.0+$")


@dataclass(frozen=True, slots=True)
class Spelled:
    """A row whose label is still as the file, or `label_map`, spells it."""

    line: int
    text: str
    context: str
    spelling: str


def storable(text: str) -> str:
    """Postgres takes neither NUL nor a lone surrogate."""
    return without_surrogates(text).replace("\0", "")


def read_examples(path: Path, policy: Policy, options: ReadOptions = NO_OPTIONS) -> list[Example]:
    """Every row that has a text, or an error: never part of a file."""
    known = ", ".join(policy.labels)
    for given in (*options.label_map.values(), options.label):
        if given is not None and policy.resolve(given) is None:
            raise PaspError(f"The policy has no category {excerpt(given)}. Use one of {known}.")

    resolve = cache(policy.resolve)
    examples: list[Example] = []
    unknown: dict[str, int] = {}
    for row in read_spelled(path, options):
        if label := resolve(row.spelling):
            examples.append(Example(row.text, label, row.context))
        else:
            unknown.setdefault(row.spelling, row.line)
    if unknown:
        (first, line), *others = unknown.items()
        also = ", ".join(f"{excerpt(spelling)} (line {at})" for spelling, at in others[:8])
        raise BadRow(
            str(path),
            line,
            f"the label {excerpt(first)} is not in the policy{also and f', nor is {also}'}. "
            f"Map it to one of {known} with --label-map LABEL=CATEGORY, "
            "or draft a policy for this file with `pasp init`.",
        )
    return examples


def count_labels(path: Path, options: ReadOptions = NO_OPTIONS) -> Counter[str]:
    return Counter(row.spelling for row in read_spelled(path, options))


def read_spelled(path: Path, options: ReadOptions) -> Iterator[Spelled]:
    spell = _speller(options)
    rows = blanks = first_blank = 0
    with open_table(path, options) as table:
        for row in table.rows():
            text = storable(row.text)
            if not text or text.isspace():
                blanks, first_blank = blanks + 1, first_blank or row.line
                continue
            if row.label is None:
                spelling = options.label
            elif options.label is None and not isinstance(row.label, dict | list):
                spelling = spell(str(row.label))
            else:
                spelling = None
            if not spelling:
                raise _bad_label(table, row, options)
            rows += 1
            yield Spelled(row.line, text, row.context and storable(row.context), spelling)
    if not rows:
        raise PaspError(f"{path} holds no texts. Check that it is the right file.")
    if blanks:
        log.warning("%s: left out %d rows without text, from line %d.", path, blanks, first_blank)


def _speller(options: ReadOptions) -> Callable[[str], str]:
    mapped = {label_key(spelling): target for spelling, target in options.label_map.items()}

    @cache
    def spell(cell: str) -> str:
        # A spreadsheet or pandas turns the label 1 into 1.0.
        spelling = _WHOLE_NUMBER.sub("", storable(cell).strip())
        return mapped.get(label_key(cell)) or mapped.get(label_key(spelling), spelling)

    return lambda cell: cell.strip() and spell(cell)


def _bad_label(table: Table, row: Row, options: ReadOptions) -> PaspError:
    keys = list(table.header or row.fields)
    columns = find_columns(keys, options).label
    if not columns:
        where = table.name if table.header else f"{table.name}, line {row.line}"
        missing = missing_column(where, "label", options.label_column, keys)
        return PaspError(f"{missing} If all rows are of one category, give it with --label.")
    if options.label is not None:
        return PaspError(
            f"{table.name} has its own labels in the column {excerpt(columns[0])}. "
            "Leave out --label, and use --label-map if they need translating."
        )
    if isinstance(row.label, dict | list):
        return BadRow(table.name, row.line, "the label is a list or an object. Give one label.")
    return BadRow(table.name, row.line, "the label is blank. Fill it in or remove the row.")
