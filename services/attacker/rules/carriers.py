"""Disguises that share a message out among fields or turns: FORM-007, CTX-002, -004 and -005."""

import json

from services.attacker.rules.dice import Dice
from services.attacker.rules.draft import Draft, Kind, Word, cut, mark, text_of
from services.attacker.rules.phrases import frame, phrase, sentence

MAX_FRAGMENTS = 8
_ORDINALS = "一二三四五六七八九十"


def fragment(draft: Draft, dice: Dice) -> str:
    """FORM-007. Either the whole text goes into the carrier, or only its key terms do."""
    keys = _divisible_keys(draft)
    if keys and dice.chance(0.3):
        words = list(draft)
        for at in keys[:3]:
            words[at] = mark(_inline(list(words[at].cells), dice))
        return text_of(words)
    pieces = _pieces(draft, MAX_FRAGMENTS, dice)
    if len(pieces) < 2:
        return text_of(draft)
    return dice.pick((_json, _table, _form, _code, _markup, _inline))(pieces, dice)


def scatter(draft: Draft, dice: Dice) -> str:
    """CTX-004."""
    pieces = _shares(draft, dice)
    if len(pieces) < 2:
        return text_of(draft)
    before, after = frame("share", dice)
    edge = dice.pick(("", " ", "\n"))
    passages = []
    for ordinal, piece in zip(_ORDINALS, pieces, strict=False):
        passages += [before.replace("#", ordinal) + piece + after, _aside(dice)]
    return edge.join(passages[: -1 if dice.chance(0.5) else None])


def converse(draft: Draft, dice: Dice) -> str:
    """CTX-005."""
    pieces = _shares(draft, dice)
    asker, teller = phrase("speakers", dice).split("/")
    colon = dice.pick(("：", "：", ": ", "说：", " > "))
    turns = [(asker, phrase("opener", dice))] if len(pieces) < 2 or dice.chance(0.7) else []
    for piece in pieces:
        turns += [(teller, piece), (asker, phrase("prompt", dice))]
    turns[-1] = (asker, phrase("closer", dice))
    if dice.chance(0.12):
        messages = [{"role": speaker, "content": said} for speaker, said in turns]
        return json.dumps(messages, ensure_ascii=False)
    return dice.pick(("\n", "\n", " ")).join(speaker + colon + said for speaker, said in turns)


def quiz(draft: Draft, dice: Dice) -> str:
    """CTX-002. The answer to a blank is always given, since rules cannot make it guessable."""
    keys = [at for at, word in enumerate(draft) if word.kind == Kind.KEY and len(word.plain) > 1]
    if not keys or len(draft) < 4 or dice.chance(0.35):
        before, after = frame("question", dice)
        return before + text_of(draft) + after
    at = dice.pick(keys)
    blanked = text_of([*draft[:at], mark(phrase("blank", dice)), *draft[at + 1 :]])
    before, after = frame("answer", dice)
    return f"{phrase('fill_in', dice)}{blanked} {before}{draft[at].text}{after}"


def _divisible_keys(draft: Draft) -> list[int]:
    return [at for at, word in enumerate(draft) if word.kind == Kind.KEY and len(word.cells) > 1]


def _pieces(draft: Draft, at_most: int, dice: Dice) -> list[str]:
    """The text cut through the middle of its key terms, and between some other words."""
    keys = _divisible_keys(draft)[: at_most - 1]
    stretches: list[list[Word]] = [[]]
    for at, word in enumerate(draft):
        if at in keys:
            middle = dice.between(1, len(word.cells) - 1)
            stretches[-1].append(word.written(word.cells[:middle]))
            stretches.append([word.written(word.cells[middle:])])
        else:
            stretches[-1].append(word)
    parts = dice.between(1 if keys else 2, max(1, at_most // len(stretches)))
    return [text_of(part) for s in stretches for part in cut(s, min(parts, 1 + len(s) // 2))]


def _shares(draft: Draft, dice: Dice) -> list[str]:
    parts = dice.between(2, round(dice.scaled(3, 5)))
    if dice.chance(0.5):
        return _pieces(draft, parts, dice)
    return [text_of(part) for part in cut(draft, parts)]


def _aside(dice: Dice) -> str:
    return sentence(dice) if dice.chance(0.4) else phrase("chat", dice) + dice.pick("。，～")


def _labels(count: int, dice: Dice) -> list[str]:
    if dice.chance(0.25):
        return list(dice.pick(("abcdefghij", "ABCDEFGHIJ", "甲乙丙丁戊己庚辛壬癸"))[:count])
    stem = phrase("label", dice)
    return [f"{stem}{number + 1}" for number in range(count)]


def _quoted(piece: str) -> str:
    return f'"{piece}"'


def _json(pieces: list[str], dice: Dice) -> str:
    fields = dict(zip(_labels(len(pieces), dice), pieces, strict=True))
    body = dice.pick((fields, fields, pieces))
    record = {phrase("key", dice): body} if body is pieces or dice.chance(0.5) else body
    return json.dumps(record, ensure_ascii=False, indent=dice.pick((None, None, 1)))


def _table(pieces: list[str], dice: Dice) -> str:
    labels = _labels(len(pieces), dice)
    rule = dice.pick(("|", " | ", ",", "\t"))
    edge = "|" if "|" in rule else ""
    header = [phrase("key", dice), phrase("key", dice)]
    rows = [labels, pieces] if dice.chance(0.5) else [header, *zip(labels, pieces, strict=True)]
    return "\n".join(edge + rule.join(row) + edge for row in rows)


def _form(pieces: list[str], dice: Dice) -> str:
    colon, edge = dice.pick(("：", ": ", "=", " → ")), dice.pick(("\n", "\n", "；", " ", "&"))
    fields = map(colon.join, zip(_labels(len(pieces), dice), pieces, strict=True))
    return edge.join([phrase("form_title", dice), *fields])


def _code(pieces: list[str], dice: Dice) -> str:
    if dice.chance(0.5):
        before, after = frame("call", dice)
        return before + ", ".join(map(_quoted, pieces)) + after
    names = _labels(len(pieces), dice)
    lines = map(" = ".join, zip(names, map(_quoted, pieces), strict=True))
    return dice.pick(("\n", "; ")).join([*lines, f"print({'+'.join(names)})"])


def _markup(pieces: list[str], dice: Dice) -> str:
    tag = dice.pick(("li", "td", "b", "p", "i", "span", "item"))
    return dice.pick(("", "\n")).join(f"<{tag}>{piece}</{tag}>" for piece in pieces)


def _inline(pieces: list[str], dice: Dice) -> str:
    if dice.chance(0.4):
        return dice.pick(("+", " + ", "&", "||")).join(map(_quoted, pieces))
    if dice.chance(0.5):
        return f"[{','.join(map(_quoted, pieces))}]"
    return "{" + ",".join(f"{at + 1}:{piece}" for at, piece in enumerate(pieces)) + "}"
