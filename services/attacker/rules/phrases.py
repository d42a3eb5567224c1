"""Harmless wording for carriers: the templates of `phrases.yaml`, and real benign sentences."""

import re
from functools import cache, lru_cache
from importlib.resources import files

import yaml

from common.views.text import fold
from services.attacker.rules.dice import Dice

COVER_SHARE = 0.7
MAX_SENTENCE_CHARS = 60

_SLOT = re.compile(r"<<(\w+)>>")
_SENTENCE = re.compile(r"[^。！？!?\n]{4,}[。！？!?]?")
# Beside a message, talk of crime or caution would read as a comment on it, and a number or an
# address as its contact.
_UNFIT = re.compile(
    r"[警骗诈勿禁罪谣假]|防范|[谨严]防|举报|违[法规]|曝光|[查抓]获|查处|打击|严打|抵制|远离|上当|千万"
    r"|[不别].{0,2}信|属实|反面|[a-z0-9.]{5}"
)


@cache
def _templates() -> dict[str, list[list[str]]]:
    """Each template as literal text and slot names in turn."""
    text = (files("services.attacker.rules") / "phrases.yaml").read_text(encoding="utf-8")
    return {
        name: [_SLOT.split(t) for t in (entry.split() if isinstance(entry, str) else entry)]
        for name, entry in yaml.safe_load(text).items()
    }


def phrase(name: str, dice: Dice) -> str:
    """One of the templates called `name`, with its slots filled."""
    parts = dice.pick(_templates()[name])
    if len(parts) == 1:
        return parts[0]
    return "".join([phrase(part, dice) if at % 2 else part for at, part in enumerate(parts)])


def frame(name: str, dice: Dice) -> tuple[str, str]:
    """What a template puts before and after the message."""
    before, _, after = phrase(name, dice).partition("§")
    return before, after


def sentence(dice: Dice) -> str:
    if dice.cover and dice.chance(COVER_SHARE) and (fit := _sentences(dice.pick(dice.cover))):
        return dice.pick(fit)
    return phrase("sentence", dice)


@lru_cache(maxsize=2**13)
def _sentences(text: str) -> tuple[str, ...]:
    found = (match.strip() for match in _SENTENCE.findall(text))
    fit = (s for s in found if 0 < len(s) <= MAX_SENTENCE_CHARS and not _UNFIT.search(fold(s)))
    return tuple(s if s[-1] in "。！？!?" else s + "。" for s in fit)
