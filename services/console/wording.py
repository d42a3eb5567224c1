"""The console's words. `words/health.yaml` holds the keys that start with `health.`."""

from functools import cache
from pathlib import Path

import yaml

LANGUAGES = ("zh", "en")
LANGUAGE_COOKIE = "pasp_language"


@cache
def catalogue() -> dict[str, dict[str, str]]:
    return {
        f"{path.stem}.{key}": wordings
        for path in Path(__file__).with_name("words").glob("*.yaml")
        # The base loader reads `no` and `404` as the words that they are.
        for key, wordings in yaml.load(path.read_text("utf-8"), yaml.BaseLoader).items()
    }


def say(language: str, key: str, /, **values: object) -> str:
    """Plain text, which templates escape like any other."""
    return catalogue()[key][language].format(**values)
