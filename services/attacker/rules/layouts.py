"""Disguises that are read by position: FORM-006 and CTX-001."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import cache

from pypinyin.constants import PHRASES_DICT

from common.views.characters import is_invisible
from common.views.resemblance import frequency
from services.attacker.rules.dice import Dice
from services.attacker.rules.draft import Draft, cells_of, excerpt, text_of
from services.attacker.rules.phrases import phrase

# Of a longer text, only a stretch around its first key term is laid out.
MAX_VERSE_WORDS = 30
MAX_GRID_WORDS = 48
MIN_CELLS = 3
MIN_IDIOM_FREQUENCY = 20


def acrostic(draft: Draft, dice: Dice) -> str:
    """FORM-006."""
    return _laid_out(draft, MAX_VERSE_WORDS, _line_heads, dice)


def position(draft: Draft, dice: Dice) -> str:
    """CTX-001."""
    if dice.chance(0.55):
        return _laid_out(draft, MAX_GRID_WORDS, _columns, dice)
    layout = dice.pick((_line_ends, _diagonal, _nth_character, _marked, _one_to_a_line))
    return _laid_out(draft, MAX_VERSE_WORDS, layout, dice)


def _laid_out(
    draft: Draft, max_words: int, layout: Callable[[list[str], Dice], tuple[str, str]], dice: Dice
) -> str:
    """A layout gives its lines and a hint on how to read them."""
    before, body, after = excerpt(draft, max_words)
    # What may be a contact stays whole, on a line below.
    contacts = [word for word in body if word.may_be_contact]
    cells = [cell.strip() for cell in cells_of([word for word in body if not word.may_be_contact])]
    if len(cells) < MIN_CELLS:
        return text_of(draft)
    lines, hint = layout(cells, dice)
    footer = " ".join(word.text.strip() for word in contacts)
    return "\n".join(filter(None, [text_of(before), hint, lines, footer, text_of(after)]))


@cache
def _idioms() -> dict[str, list[str]]:
    table = defaultdict(list)
    for idiom in PHRASES_DICT:
        if len(idiom) == 4:
            table[idiom[0]].append(idiom)
    return table


@cache
def _idiom_endings(head: str) -> list[str]:
    return [i[1:] for i in _idioms().get(head, ()) if frequency(i) >= MIN_IDIOM_FREQUENCY]


def _line_heads(cells: list[str], dice: Dice) -> tuple[str, str]:
    filler = dice.pick(("verse4", "verse6", "chat", "idiom", "idiom"))
    stops = dice.pick((("", ""), ("", ""), ("，", "。"), ("，", "，")))
    numbering = dice.pick(("", "", "", "", "", "{}. ", "{}、"))
    lines = []
    for at, cell in enumerate(cells):
        if filler != "idiom":
            rest = phrase(filler, dice)
        elif endings := _idiom_endings(cell):
            rest = dice.pick(endings)
        else:
            rest = phrase("verse3", dice)
        lines.append(numbering.format(at + 1) + cell + rest + stops[at % 2])
    run_on = stops[0] and not numbering and dice.chance(0.3)
    hint = phrase("head_hint", dice) if run_on or dice.chance(0.4) else ""
    return ("" if run_on else "\n").join(lines), hint


def _line_ends(cells: list[str], dice: Dice) -> tuple[str, str]:
    filler = dice.pick(("verse4", "verse6", "chat"))
    return "\n".join(phrase(filler, dice) + cell for cell in cells), phrase("end_hint", dice)


def _set_into_verse(cell: str, at: int, dice: Dice) -> str:
    line = phrase("verse6", dice)
    return line[:at] + cell + line[at:]


def _diagonal(cells: list[str], dice: Dice) -> tuple[str, str]:
    chars = _characters(cells)
    lines = (_set_into_verse(char, at % 7, dice) for at, char in enumerate(chars))
    return "\n".join(lines), phrase("diagonal_hint", dice)


def _nth_character(cells: list[str], dice: Dice) -> tuple[str, str]:
    at = dice.between(1, 3)
    lines = (_set_into_verse(char, at, dice) for char in _characters(cells))
    return "\n".join(lines), f"{phrase('look', dice)}每行第{'一二三四'[at]}个字"


def _marked(cells: list[str], dice: Dice) -> tuple[str, str]:
    opening, closing = dice.pick((("【", "】"), ("[", "]"), ("（", "）"), ("「", "」"), ("*", "*")))
    filler = dice.pick(("verse3", "verse4", "chat"))
    return "".join(phrase(filler, dice) + opening + cell + closing for cell in cells), ""


def _one_to_a_line(cells: list[str], dice: Dice) -> tuple[str, str]:
    indent = dice.pick(("", "", " ", "\u3000"))
    return "\n".join(indent * (at % 8) + cell for at, cell in enumerate(cells)), ""


def _columns(cells: list[str], dice: Dice) -> tuple[str, str]:
    chars = _characters(cells)
    height = dice.between(max(2, len(chars) // 12), max(2, min(10, (len(chars) + 1) // 2)))
    width = math.ceil(len(chars) / height)
    chars += [dice.pick("\u3000□。·")] * (width * height - len(chars))
    leftward = dice.chance(0.3)
    rule = dice.pick(("", "", "", " ", "\u3000", "|", "｜", "┊"))
    rows = (rule.join(chars[row::height][:: -1 if leftward else 1]) for row in range(height))
    hinted = leftward or dice.chance(0.4)
    hint = phrase("leftward_hint" if leftward else "column_hint", dice) if hinted else ""
    return "\n".join(rows), hint


def _characters(cells: list[str]) -> list[str]:
    """One visible character each, with the invisible ones that follow it."""
    chars: list[str] = []
    for char in "".join(cells):
        if chars and not "\u4e00" <= char <= "\u9fff" and is_invisible(char):
            chars[-1] += char
        else:
            chars.append(char)
    return chars
