"""Whether phone numbers, account names and addresses came through a rewrite. Texts are folded."""

import re

from common.views.resemblance import NUMERALS

# Tracing fragments takes a pass for each contact. Of more than this, none may be in fragments.
MAX_TRACED_CONTACTS = 16

_AS_DIGITS = str.maketrans("".join(NUMERALS) + "幺", "0123456789" * len(NUMERALS) + "1")
_ADDRESS = r"(?<![a-z0-9])[a-z0-9]{2,63}\.(?:com|cn|net|org|cc|top|vip|xyz|me|io|tv)(?![a-z0-9])"
_CUE = r"(?:微信|威信|薇|扣扣|企鹅|🛰|(?<![a-z])(?:vx|wx|qq|tg|v))号?"
_CONTACT = re.compile(
    rf"{_ADDRESS}|(?<![a-z0-9_])(?=[a-z_]*\d)[a-z0-9_]{{6,}}|\d{{5,}}|{_CUE}[: ]+([a-z_]{{5,}})",
    re.ASCII,
)
# Narrower than `_CONTACT`, which numbered pinyin such as ni3hao3 would match.
_SURE_CONTACT = re.compile(
    rf"{_ADDRESS}|\d{{7,}}|{_CUE}(?:: *([a-z]\w{{4,}})|[: ]*([a-z_]*\d{{2}}\w{{2,}}))", re.ASCII
)
_RUN = re.compile(r"[a-z0-9]+")


def keeps_contacts(source: str, reading: str) -> bool:
    """Each contact is there unchanged, though it may be restyled, spaced out or in fragments."""
    contacts = _found(_CONTACT, source)
    if contacts:
        contacts -= _found(_CONTACT, reading)
    if not contacts:
        return True
    written, spelt = _RUN.findall(reading), _RUN.findall(reading.translate(_AS_DIGITS))
    if len(contacts) > MAX_TRACED_CONTACTS:
        squeezed = "".join(written) + " " + "".join(spelt)
        return all(contact in squeezed for contact in contacts)
    known = _squeezed(source)
    return all(
        _is_among(contact, written, known) or _is_among(contact, spelt, known)
        for contact in contacts
    )


def gains_contact(source: str, rewrite: str) -> bool:
    contacts = _found(_SURE_CONTACT, rewrite)
    if not contacts:
        return False
    known = _squeezed(source) + " " + _squeezed(source.translate(_AS_DIGITS))
    return any(contact not in known for contact in contacts)


def _found(pattern: re.Pattern[str], text: str) -> set[str]:
    return {_squeezed(match[match.lastindex or 0]) for match in pattern.finditer(text)}


def _squeezed(text: str) -> str:
    return "".join(_RUN.findall(text))


def _is_among(contact: str, runs: list[str], squeezed_source: str) -> bool:
    for run in runs:
        if contact in run:
            before, _, after = run.partition(contact)
            # A number that grew by a digit is another number.
            grown = before[-1:].isdigit() or after[:1].isdigit()
            if not grown or run in squeezed_source:
                return True
    reached = {0}
    for run in runs:
        reached |= {at + len(run) for at in reached if contact.startswith(run, at)}
    return len(contact) in reached
