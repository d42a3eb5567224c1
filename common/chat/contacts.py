"""Swaps contact details for invented ones of the same shape, and back again."""

import random
import re
import string
from collections import defaultdict
from collections.abc import Container, Iterator
from itertools import takewhile
from operator import eq

from common.domain.example import Source
from common.errors import PaspError
from common.views.characters import LazyTable, fold_character
from common.views.resemblance import NUMERALS

# A piece of a known contact is recognised from this length, whatever stands between its signs.
FRAGMENT = 4
MAX_DRAWS = 20

_DIGITS = {char: str(n) for row in NUMERALS for n, char in enumerate(row)} | {"幺": "1"}
_ENDINGS = "com|cn|net|org|cc|co|top|vip|xyz|me|io|tv|app|info|club|site|shop|link|live|fun|ly"
_CUE = (
    r"(?:[微威薇徽]信?|扣扣|企鹅|电报|飞机|抖音|[账帐]号|🛰"
    r"|(?<![a-z])(?:[vw]x|v信?|qq|tg|id|wechat))号?"
)
_SURE = (
    r"(?:https?://|www\.)[!-~]{1,500}"
    rf"|(?:[\w.+-]{{1,64}}@)?(?:[\w-]{{1,63}}\.){{1,5}}(?:{_ENDINGS})(?![a-z])(?:/[!-~]{{0,500}})?"
    r"|[\w.+-]{1,64}@[\w-]{1,63}\.[a-z]{2,10}"
    # Two digits in a row, which pinyin with tone numbers never has.
    r"|(?<![a-z])(?=[\w-]{5})[a-z][\w-]{0,30}\d\d[\w-]{0,30}"
    r"|\d(?:[^\w\u3400-\u9fff]{0,3}\d){6,63}"
    r"|(?!\d{1,3}000(?!\d))\d{5,6}"
)
# In a rewrite, letters after a cue are more often pinyin than an account.
_IN_REWRITE = re.compile(_SURE, re.ASCII)
_IN_SOURCE = re.compile(
    rf"{_SURE}|(?:{_CUE}[是为:, ]{{1,3}}|(?<=[信号薇微])|@)([a-z][\w-]{{4,63}})"
    r"|(?=[a-z_]{0,63}\d)(?=\d{0,63}[a-z])\w{6,64}",
    re.ASCII,
)
# What makes a contact look like one stays: the scheme, the ending, a mobile number's start.
_KEPT_OR_SIGN = re.compile(
    rf"(https?://|www\.|wxid_|\.(?:{_ENDINGS})(?![a-z])|^1[3-9](?=(?:\D*\d){{9}}$))|[a-z0-9]"
)
_SIGN = re.compile("[a-z0-9]")


def _plain(char: str) -> str:
    folded = fold_character(char)
    if len(folded) != 1:
        return " "
    return _DIGITS.get(folded, folded)


# One character for one, so that offsets hold.
_PLAIN = LazyTable(_plain)


class _Swaps:
    """Strings of letters and digits, each with another as long to stand in its place."""

    def __init__(self) -> None:
        self.by_fragment: dict[str, list[tuple[str, str]]] = defaultdict(list)

    def add(self, old: str, new: str) -> None:
        for at in range(len(old) - FRAGMENT + 1):
            self.by_fragment[old[at : at + FRAGMENT]].append((old[at:], new[at:]))

    def changes(self, plain: str) -> Iterator[tuple[int, str]]:
        """The offset and the new sign for every sign of a known string or fragment."""
        offsets = [match.start() for match in _SIGN.finditer(plain)]
        signs, at = _signs(plain), 0
        while at < len(signs):
            matches = self.by_fragment.get(signs[at : at + FRAGMENT], ())
            found = (new[: _shared(old, signs[at : at + len(old)])] for old, new in matches)
            longest = max(found, key=len, default="")
            yield from zip(offsets[at : at + len(longest)], longest, strict=True)
            at += len(longest) or 1

    def apply(self, text: str) -> str:
        if not self.by_fragment:
            return text
        chars, plain = list(text), text.translate(_PLAIN)
        for offset, sign in self.changes(plain):
            chars[offset] = _in_style_of(text[offset], plain[offset], sign)
        return "".join(chars)


class ContactMask:
    """For a text and its rewrites, in which a contact may be restyled, spaced out or cut up.

    An invented contact depends on `seed` and on the real one's shape and place, never on its
    value. So it gives nothing away, and the same texts always leave in the same form.
    """

    def __init__(self, *originals: str, seed: int = 0) -> None:
        self._random = random.Random(seed)
        self._hiding, self._restoring = _Swaps(), _Swaps()
        self._known: set[str] = set()
        for text in originals:
            self._learn(_IN_SOURCE, text.translate(_PLAIN))

    @classmethod
    def of(cls, source: Source) -> "ContactMask":
        """Every source passes through here on its way to an endpoint."""
        if source.protected:
            raise PaspError(
                f"Source {source.id} is protected and is never sent to an endpoint. "
                "Leave protected sources out of attacks and judging."
            )
        return cls(source.text, source.context)

    def hide(self, text: str) -> str:
        plain = text.translate(_PLAIN)
        known = dict(self._hiding.changes(plain))
        # Padding from other posts may have brought contacts of its own.
        self._learn(_IN_REWRITE, plain, known)
        return self._hiding.apply(text)

    def restore(self, text: str) -> str:
        return self._restoring.apply(text)

    def _learn(self, pattern: re.Pattern[str], plain: str, known: Container[int] = ()) -> None:
        signs = _signs(plain)
        for match in pattern.finditer(plain):
            start, end = match.span(match.lastindex or 0)
            unknown = "".join(plain[at] for at in range(start, end) if at not in known)
            real = _signs(plain[start:end])
            if real not in self._known and len(_signs(unknown)) >= FRAGMENT:
                invented = self._invent(plain[start:end], signs)
                self._known.add(real)
                self._hiding.add(real, invented)
                self._restoring.add(invented, real)

    def _invent(self, contact: str, around: str) -> str:
        """If it can, with no fragment that `restore` could mistake for something else."""

        def draw(match: re.Match[str]) -> str:
            kind = string.digits[1:] if match[0].isdigit() else string.ascii_lowercase
            return match[1] or self._random.choice(kind)

        kept = _signs(_KEPT_OR_SIGN.sub(lambda match: match[1] or "", contact))
        for _ in range(MAX_DRAWS):
            invented = _signs(_KEPT_OR_SIGN.sub(draw, contact))
            parts = (invented[at : at + FRAGMENT] for at in range(len(invented) - FRAGMENT + 1))
            taken = self._restoring.by_fragment
            if all(part in kept or not (part in taken or part in around) for part in parts):
                break
        return invented


def _signs(plain: str) -> str:
    return "".join(_SIGN.findall(plain))


def _shared(one: str, other: str) -> int:
    return sum(takewhile(bool, map(eq, one, other)))


def _in_style_of(char: str, old: str, new: str) -> str:
    """`new`, written as `char` writes `old`: as a capital, full-width, circled or in Chinese."""
    for row in NUMERALS:
        if char in row and new.isdigit():
            return char if new == old else row[int(new)]
    shifted = chr(ord(char) + ord(new) - ord(old))
    return shifted if shifted.translate(_PLAIN) == new else new
