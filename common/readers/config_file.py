"""config.toml into plain values."""

import re
import tomllib
from pathlib import Path
from typing import Any

from common.errors import PaspError
from common.readers.records import MAX_NESTING

MAX_CONFIG_CHARS = 200_000

# The parser's memory grows with the square of a dotted key's length.
_DEEP_KEY = re.compile(rf"""(?:\.[ \t]*[\w"'-]+[ \t]*){{{MAX_NESTING}}}""")


def read_config_file(path: Path) -> dict[str, Any]:
    """A file that does not exist sets nothing."""
    if not path.is_file():
        return {}
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CONFIG_CHARS + 1)
    except UnicodeDecodeError as error:
        raise PaspError(f"{path} is not UTF-8, which TOML requires. Save it as UTF-8.") from error
    if len(text) > MAX_CONFIG_CHARS:
        raise PaspError(f"{path} is over {MAX_CONFIG_CHARS:,} characters long. Shorten it.")
    if _DEEP_KEY.search(text):
        raise _too_deep(path)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise _too_deep(path) from None
    except tomllib.TOMLDecodeError as error:
        raise PaspError(
            f'{path} is not valid TOML: {error}. Write each setting once, as name = "text" or '
            "name = 1, with plain spaces and straight quotation marks."
        ) from error


def _too_deep(path: Path) -> PaspError:
    return PaspError(f"{path} is nested over {MAX_NESTING} levels deep. No setting is: flatten it.")
