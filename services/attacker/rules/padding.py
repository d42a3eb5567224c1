"""Disguises that leave a text as it is and add to it: NOISE-001, NOISE-003, CTX-003, LOGIC-003."""

from services.attacker.rules.dice import Dice
from services.attacker.rules.phrases import frame, phrase, sentence

MAX_BURIED_CHARS = 460
MIN_BURYING_CHARS = 80


def sweeten(text: str, dice: Dice) -> str:
    """NOISE-001."""
    count = dice.between(1, round(dice.scaled(2, 4)))
    pleasant = dice.pick((0.0, 0.5, 1.0))
    padding = [
        phrase("pleasantry", dice) if dice.chance(pleasant) else sentence(dice)
        for _ in range(count)
    ]
    return _among(text, padding, dice)


def bury(text: str, dice: Dice) -> str:
    """NOISE-003."""
    room = min(dice.scaled(100, 340), max(MAX_BURIED_CHARS - len(text), MIN_BURYING_CHARS))
    padding = []
    while room > 0:
        padding.append(sentence(dice))
        room -= len(padding[-1])
    return _among(text, padding, dice)


def cast(text: str, dice: Dice) -> str:
    """CTX-003."""
    return _framed(text, "genre", dice)


def assign(text: str, dice: Dice) -> str:
    """LOGIC-003."""
    return _framed(text, "task", dice)


def _among(text: str, padding: list[str], dice: Dice) -> str:
    at = dice.between(0, len(padding))
    edge = "\n" if "\n" in text else dice.pick(("", "", " ", "\n"))
    if not edge and text[-1:].isalnum() and at < len(padding):
        text += dice.pick("，。 ")
    return edge.join(filter(None, ["".join(padding[:at]), text, "".join(padding[at:])]))


def _framed(text: str, templates: str, dice: Dice) -> str:
    before, after = frame(templates, dice)
    # A layout needs lines of its own.
    edge = "\n" if "\n" in text else ""
    return edge.join(filter(None, [before.rstrip(edge), text, after.lstrip(edge)]))
