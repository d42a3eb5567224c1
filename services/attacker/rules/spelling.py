"""Disguises that write a word differently: FORM-001 and FORM-005."""

import string
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from pypinyin.contrib.tone_convert import to_tone3

from common.views import resemblance
from common.views.resemblance import NUMERALS
from services.attacker.rules.dice import Dice
from services.attacker.rules.draft import Draft, Kind, Word

# From a character and its sound to what may be written for it, the best first.
Spelling = Callable[[str, str], Sequence[str]]

_DIGIT_SOUNDS = {
    sound: str(digit)
    for digit, sound in enumerate(("ling", "yi", "er", "san", "si", "wu", "liu", "qi", "ba", "jiu"))
}


def _same_sound(char: str, sound: str) -> str:
    return resemblance.homophones(sound).replace(char, "")


def _near_sound(char: str, sound: str) -> str:
    return resemblance.near_homophones(sound).replace(char, "")


@cache
def _same_sound_and_shape(char: str, sound: str) -> list[str]:
    alike = resemblance.look_alikes(char) + resemblance.martian_forms(char)
    return [other for other in alike if _toned(other, sound)]


def _picture(char: str, sound: str) -> str:
    drawn = resemblance.pictures(char) or resemblance.pictures_by_sound(sound)
    return drawn + _DIGIT_SOUNDS.get(sound, "")


@cache
def _toned(char: str, sound: str) -> list[str]:
    return [s for s in resemblance.toned_sounds(char) if resemblance.toneless(s) == sound][:1]


@cache
def _numbered(char: str, sound: str) -> list[str]:
    return [to_tone3(toned) for toned in _toned(char, sound)]


def _style(digits: str = string.digits, first_letter: str = "a") -> dict[int, int]:
    letters = "".join(chr(ord(first_letter) + offset) for offset in range(26))
    return str.maketrans(string.digits + string.ascii_lowercase, digits + letters)


_STYLES: tuple[Mapping[int, int | str], ...] = (
    _style("０１２３４５６７８９", "ａ"),
    _style("⓪①②③④⑤⑥⑦⑧⑨", "ⓐ"),
    _style("⓿❶❷❸❹❺❻❼❽❾"),
    _style("𝟎𝟏𝟐𝟑𝟒𝟓𝟔𝟕𝟖𝟗", "𝐚"),
    _style("𝟘𝟙𝟚𝟛𝟜𝟝𝟞𝟟𝟠𝟡", "𝕒"),
    _style("𝟶𝟷𝟸𝟹𝟺𝟻𝟼𝟽𝟾𝟿", "𝓪"),
    _style("⁰¹²³⁴⁵⁶⁷⁸⁹"),
    _style("₀₁₂₃₄₅₆₇₈₉"),
    *map(_style, NUMERALS),
    str.maketrans({digit: digit + "\ufe0f\u20e3" for digit in string.digits}),
    str.maketrans("aceopxyi", "асеорхуі"),
)


_CASES: tuple[Callable[[str], str], ...] = (str, str, str, str.lower, str.upper, str.title)
# Repeats make a spelling likelier.
_GLYPHS: tuple[Spelling, ...] = (
    *[_same_sound] * 4,
    *[_same_sound_and_shape] * 2,
    *[_picture] * 2,
    *[lambda char, _: resemblance.look_alikes(char)] * 2,
    *[lambda char, _: resemblance.splits(char)] * 2,
    _near_sound,
    lambda char, _: resemblance.martian_forms(char),
    lambda char, _: resemblance.other_forms(char),
)
_PINYIN: tuple[Spelling, ...] = (
    *[lambda _, sound: [sound]] * 4,
    lambda _, sound: [sound + " "],
    lambda _, sound: [sound.capitalize()],
    lambda _, sound: [sound.upper() + " "],
    lambda _, sound: [sound.translate(_STYLES[0])],
    lambda _, sound: [sound.translate(_STYLES[-1])],
    _toned,
    _numbered,
)
_INITIALS: tuple[Spelling, ...] = (lambda _, sound: sound[0], lambda _, sound: sound[0].upper())


def respell(draft: Draft, dice: Dice) -> Draft:
    """FORM-001. A few spellings are drawn for the whole text, as one writer has a few habits."""
    habits = [
        dice.pick(_PINYIN if dice.chance(0.25) else _GLYPHS) for _ in range(dice.between(1, 3))
    ]
    initials = dice.pick(_INITIALS) if dice.chance(0.12) else None
    # Initials are a guessing game unless most of the text is left to give them away.
    initials_left = sum(len(word.plain) for word in draft) // 2
    key_rate, other_rate = dice.scaled(0.55, 1.2), dice.scaled(0.25, 0.75)
    words = list(draft)
    for at in dice.targets(draft):
        word = words[at]
        if len(word.cells) != len(word.plain) or word.text.isascii():
            continue
        key = word.kind == Kind.KEY
        if key and initials and 1 < len(word.plain) <= initials_left:
            initials_left -= len(word.plain)
            words[at] = _respelt(word, [initials], 1.0, dice)
        elif _picture in habits and (drawn := resemblance.pictures(word.plain)):
            words[at] = word.written([dice.pick(drawn)])
        else:
            first = dice.between(0, len(habits) - 1)
            spellings = habits[first:] + habits[:first] + ([_same_sound] if key else [])
            words[at] = _respelt(word, spellings, key_rate if key else other_rate, dice)
    if dice.chance(0.35) or not any(word.chinese for word in draft):
        style = dice.pick(_STYLES)
        return [
            w.written([w.text.translate(style)]) if w.kind == Kind.LITERAL else w for w in words
        ]
    return words


def _respelt(word: Word, spellings: Sequence[Spelling], rate: float, dice: Dice) -> Word:
    cells = list(word.cells)
    for at, char in enumerate(word.plain):
        if dice.random() < rate:
            for spelling in spellings:
                if options := spelling(char, word.sounds[at]):
                    cells[at] = dice.pick_early(options)
                    break
    return word.written(cells)


def translate(draft: Draft, dice: Dice) -> Draft:
    """FORM-005. Lone characters are left alone: out of context their glosses mislead."""
    known = [at for at, word in enumerate(draft) if _glosses(word)]
    if not known:
        return draft
    rate = dice.scaled(0.6, 1.0)
    chosen = [at for at in dice.targets(draft) if _glosses(draft[at]) and dice.chance(rate)]
    case = dice.pick(_CASES)
    gap = dice.pick(("", " "))
    words = list(draft)
    for at in chosen or [dice.pick(known)]:
        gloss = case(dice.pick_early(_glosses(words[at])))
        crowded = at > 0 and words[at - 1].cells[-1][-1].isascii() and not gap
        words[at] = words[at].written([(" " if crowded else gap) + gloss + gap])
    return words


def _glosses(word: Word) -> tuple[str, ...]:
    return resemblance.translations(word.plain)[:2] if len(word.plain) > 1 else ()
