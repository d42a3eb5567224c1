"""A release: a model with its thresholds, policy and lists, in a folder that serves by itself.

An export and the API's local cache have the same form.
"""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from common.config import Config
from common.decision.calibration import Thresholds
from common.decision.moderator import Moderator
from common.domain.policy import Policy
from common.domain.verdict import Item
from common.domain.word_lists import WordLists
from common.errors import PaspError
from common.models.checksums import verify
from services.defender.backends import open_defender
from services.defender.moderators import moderator_of

RELEASE_FILE = "release.json"
FORMAT = 1


@dataclass(frozen=True, slots=True)
class Release:
    """`thresholds` is for people to read; it follows from the policy's budgets."""

    format: int
    model: str
    folder: str
    checksums: dict[str, str]
    thresholds: Thresholds
    policy: Policy
    lists: WordLists


@dataclass(frozen=True, slots=True)
class _Header:
    format: int


def read_release(folder: Path) -> Release:
    path = folder / RELEASE_FILE
    if not path.is_file():
        raise PaspError(f"{folder} has no {RELEASE_FILE}. Give a folder made by `pasp export`.")
    document = path.read_bytes()
    try:
        if msgspec.json.decode(document, type=_Header).format > FORMAT:
            raise PaspError(f"{folder} was exported by a newer pasp. Upgrade pasp.")
        return msgspec.json.decode(document, type=Release)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise PaspError(f"{path} is damaged ({error}). Export the model again.") from error


def open_release(config: Config, folder: Path) -> Moderator:
    release = read_release(folder)
    model = folder / release.folder
    verify(model, release.checksums, str(model), "Export the model again.")
    return moderator_for(config, folder, release)


def moderator_for(
    config: Config, folder: Path, release: Release, serving: Moderator | None = None
) -> Moderator:
    """If only the policy or the lists differ from `serving`, its model is not loaded again."""
    model = folder / release.folder
    same_model = serving is not None and serving.model_name == release.model
    defender = serving.defender if serving and same_model else open_defender(config, model)
    intent_line = config.defender.vision.intent_line
    return moderator_of(
        defender, model, release.policy, release.model, release.lists, intent_line=intent_line
    )


def warmed(moderator: Moderator) -> Moderator:
    """Builds lazy tables off the request path, and raises if the model cannot answer."""
    moderator.moderate([Item("你好 nihao")])
    moderator.defender.locate(["你好"], moderator.defender.labels[-1:])
    return moderator
