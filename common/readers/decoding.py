"""Bytes into text."""

import codecs
import io
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO, TextIO

from common.errors import PaspError
from common.readers.records import MAX_ROW_CHARS, BadRow, row_too_long

log = logging.getLogger(__name__)

# In order of preference: bytes are seldom valid UTF-8 by chance.
ENCODINGS = ["utf_8", "gb18030", "utf_16"]
_SAMPLE_BYTES = 2**15
# Beside ASCII, each of these is a Chinese character too: ëƬ in UTF-8 is 毛片 in GB18030.
_TWO_BYTES_ONLY = re.compile("[\0-\x7f]*[\x80-\u07ff][\0-\u07ff]*")

# No codec yields a lone surrogate, so one can stand for bytes that do not decode.
_UNDECODABLE = "\ud800"
codecs.register_error("pasp.mark", lambda error: (_UNDECODABLE, error.end))

_SURROGATE = re.compile("[\ud800-\udfff]")


def without_surrogates(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)


@contextmanager
def decoded(file: BinaryIO, name: str, encoding: str | None = None) -> Iterator[TextIO]:
    """The file's text after any byte-order mark, with its line ends as they are."""
    chosen = encoding or _detect(file, name)
    try:
        with _text(file, chosen, "strict") as stream:
            yield stream
    except UnicodeError as error:
        raise _undecodable(file, name, [chosen]) from error


def rewind(stream: TextIO) -> None:
    stream.seek(0)
    if stream.read(1) != "\ufeff":
        stream.seek(0)


def numbered_lines(stream: TextIO, name: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(partial(stream.readline, MAX_ROW_CHARS + 1), ""), 1):
        if len(line) > MAX_ROW_CHARS:
            raise row_too_long(name, number)
        yield number, line


def _detect(file: BinaryIO, name: str) -> str:
    from charset_normalizer import from_bytes

    # Disguised text looks like noise, so the library's noise scores must decide nothing: they
    # take one in a hundred short UTF-8 adverts for GB18030.
    matches = from_bytes(
        _sample(file), cp_isolation=ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    )
    if not matches:
        raise _undecodable(file, name, ENCODINGS)
    match = min(matches, key=lambda match: ENCODINGS.index(match.encoding))
    if match.encoding == "gb18030":
        log.info("%s is read as GB18030. If it is not, name its encoding with --encoding.", name)
    elif not match.bom and _TWO_BYTES_ONLY.fullmatch(str(match)):
        log.warning(
            "%s is read as UTF-8, in which it shows no Chinese, but it may also be GB18030. "
            "If it is, give --encoding gb18030 or save it as UTF-8.",
            name,
        )
    return match.encoding


def _sample(file: BinaryIO) -> bytes:
    """Whole lines from where the file stops being ASCII, which all the encodings share."""
    file.seek(0)
    blocks = iter(partial(file.read, _SAMPLE_BYTES), b"")
    sample = next((block for block in blocks if not block.isascii()), b"")
    sample += file.read(_SAMPLE_BYTES) + file.readline(4 * MAX_ROW_CHARS)
    if len(sample) > 4 * MAX_ROW_CHARS:  # its lines end in a carriage return alone
        sample = sample[: sample.rfind(b"\r") + 1] or sample
    # A line of UTF-16 may end one byte after its line feed.
    return sample + b"\0" if len(sample) % 2 and sample.startswith(codecs.BOM_LE) else sample


@contextmanager
def _text(file: BinaryIO, encoding: str, errors: str) -> Iterator[TextIO]:
    try:
        stream = io.TextIOWrapper(file, encoding, errors, newline="")
    except LookupError as error:
        raise PaspError(
            f"{encoding!r} is not an encoding. Give one such as utf-8, gb18030 or big5."
        ) from error
    try:
        rewind(stream)
        yield stream
    finally:
        stream.detach()


def _undecodable(file: BinaryIO, name: str, encodings: list[str]) -> BadRow:
    return BadRow(
        name,
        max(_first_bad_line(file, name, encoding) for encoding in encodings),
        f"these bytes are not text in {' or '.join(encodings)}. "
        "Mend the line, save the file as UTF-8, or name its encoding with --encoding.",
    )


def _first_bad_line(file: BinaryIO, name: str, encoding: str) -> int:
    try:
        with _text(file, encoding, "pasp.mark") as stream:
            return next((n for n, line in numbered_lines(stream, name) if _UNDECODABLE in line), 1)
    except UnicodeError:  # UTF-16 without its byte-order mark
        return 1
