"""Disguises that put something between or around words: FORM-002 and NOISE-002."""

from services.attacker.rules.dice import Dice
from services.attacker.rules.draft import Draft, Kind, mark
from services.attacker.rules.phrases import frame

_SEPARATORS = (
    " ",
    " \u3000\u2009\t",
    ".,，。、·;；:'`!！?…",
    "-_~/\\|*#@&^=%$",
    "★☆●○◆◇■□▲△※→♪♡§¤°•︱┃〰⊙∽",
    "😀😊😉🤔😎🙈✨🎉🎈🍀🌟💫🔸🔹🎀🍭🌈🐾",
    "\u200b\u200c\u200d\u2060\ufeff\u00ad\u3164\u034f",
    "\u0336\u0332\u0301\u0489\u20dd",
    "丶丨丿灬",
    "口囗田卍丷亠冖〆々ゞの",
    "xoqzkwXOQZ",
    "0123456789",
    "啊呀哈呢嘛哦的了之吖嗯呐哟",
)
_BRACKETS = ("()", "（）", "[]", "【】", "{}", "<>", "《》", "「」", "『』", "〔〕", "〖〗", "“”")


def separate(draft: Draft, dice: Dice) -> Draft:
    """FORM-002."""
    family = dice.pick(_SEPARATORS)
    if dice.chance(0.15):
        family += dice.pick(_SEPARATORS)
    elif dice.chance(0.55):
        family = dice.pick(family)
    readable = any(map(str.isalnum, family))
    longest = 1 if readable or dice.chance(0.7) else 3
    rate = dice.scaled(0.7, 1.2)
    between_words_only = dice.chance(0.12)

    def gap() -> str:
        return dice.pick(family) * dice.between(1, longest) if dice.random() < rate else ""

    words = list(draft)
    for at in range(len(draft)) if between_words_only else dice.targets(draft):
        word = words[at]
        if word.chinese:
            *inner, last = word.cells
            # A letter or digit beside a contact would change it.
            open_ended = at + 1 < len(words) and words[at + 1].chinese
            cells = inner if between_words_only else [cell + gap() for cell in inner]
            words[at] = word.written([*cells, last + gap() if open_ended else last])
    if not readable and (dice.chance(0.2) or not any(word.chinese for word in draft)):
        for at, word in enumerate(words):
            if word.kind == Kind.LITERAL and word.text.isascii() and word.text.isalnum():
                words[at] = word.written([dice.pick(family).join(word.text)])
    return words


def nest(draft: Draft, dice: Dice) -> Draft:
    """NOISE-002."""
    if dice.chance(0.45):
        before, after = _layers(dice, fields=0.7)
        return [mark(before), *draft, mark(after)]
    each_character = dice.chance(0.3)
    before, after = _layers(dice, fields=0.0 if each_character else 0.3)
    keys = {at for at, word in enumerate(draft) if word.kind == Kind.KEY} or {0}
    words = []
    for at, word in enumerate(draft):
        if at not in keys:
            words.append(word)
        elif each_character:
            words.append(word.written(before[-2:] + cell + after[:2] for cell in word.cells))
        else:
            words += [mark(before), word, mark(after)]
    return words


def _layers(dice: Dice, fields: float) -> tuple[str, str]:
    before = after = ""
    for _ in range(dice.between(2, round(dice.scaled(2, 4)))):
        opening, closing = (
            frame("field", dice) if dice.chance(fields) else tuple(dice.pick(_BRACKETS))
        )
        before, after = opening + before, after + closing
    return before, after
