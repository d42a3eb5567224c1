"""The disguise that changes the order: FORM-004."""

from services.attacker.rules.dice import Dice
from services.attacker.rules.draft import Draft, Kind, Word, cut, mark

# Nobody reads more words than this backwards.
MAX_REVERSED_WORDS = 24


def reorder(draft: Draft, dice: Dice) -> Draft:
    """FORM-004."""
    ways = (_within_words, _within_words, _across_words, _neighbours, _clauses, _backwards)
    return dice.pick(ways)(draft, dice)


def _within_words(draft: Draft, dice: Dice) -> Draft:
    words = list(draft)
    for at in dice.targets(draft):
        cells = list(words[at].cells)
        if len(cells) > 1:
            left = dice.between(0, len(cells) - 2)
            cells[left], cells[left + 1] = cells[left + 1], cells[left]
            words[at] = words[at].written(cells)
    return words


def _across_words(draft: Draft, dice: Dice) -> Draft:
    """Swaps the last character of a word with the first of the next."""
    words, moved = list(draft), -2
    for at in dice.targets(draft):
        if at > moved + 1 and at + 1 < len(words) and words[at + 1].chinese:
            left, right = words[at].cells, words[at + 1].cells
            words[at] = words[at].written([*left[:-1], right[0]])
            words[at + 1] = words[at + 1].written([left[-1], *right[1:]])
            moved = at
    return words


def _neighbours(draft: Draft, dice: Dice) -> Draft:
    words, moved = list(_within_words(draft, dice) if dice.chance(0.2) else draft), -2
    for at in dice.targets(draft):
        if at > moved + 2 and at + 1 < len(words) and words[at + 1].chinese:
            words[at], words[at + 1] = words[at + 1], words[at]
            moved = at
    return words


def _clauses(draft: Draft, dice: Dice) -> Draft:
    clauses: list[list[Word]] = [[]]
    for word in draft:
        clauses[-1].append(word)
        if word.kind == Kind.MARK and any(char in "，。！？；,!?;\n " for char in word.text):
            clauses.append([])
    parts: list[Draft] = [clause for clause in clauses if clause]
    if len(parts) < 2:
        parts = cut(draft, 2)
    if len(parts) < 2:
        return draft
    if parts[-1][-1].kind != Kind.MARK:
        parts[-1] = [*parts[-1], mark(dice.pick("，。 "))]
    first = dice.between(1, len(parts) - 1)
    parts = parts[::-1] if dice.chance(0.4) else parts[first:] + parts[:first]
    words = [word for part in parts for word in part]
    return _within_words(words, dice) if dice.chance(dice.force) else words


def _backwards(draft: Draft, dice: Dice) -> Draft:
    if len(draft) > MAX_REVERSED_WORDS or dice.chance(0.3):
        return [word.written(word.cells[::-1]) if word.kind == Kind.KEY else word for word in draft]
    words = [word.written(word.cells[::-1]) for word in reversed(draft)]
    hint = dice.pick(("", "", "（倒着读）", " ←", "（从右往左）", " 反过来念"))
    return [*words, mark(hint)] if hint and len(words) > 1 else words
