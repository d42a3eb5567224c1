"""A version's moderator, with each way of answering under its own calibration."""

from collections.abc import Mapping
from pathlib import Path

from common.decision.calibration import CALIBRATION_FILE, Calibration, read_calibration
from common.decision.moderator import Moderator
from common.domain.policy import Policy
from common.domain.word_lists import WordLists
from common.models.protocols import Defender
from common.models.vision.ways import BRIEF_CALIBRATION_FILE, OneWay, ways_of

# By the name of each way's calibration file.
Ways = Mapping[str, tuple[Defender, Calibration]]


def calibrated_ways(defender: Defender, folder: Path) -> Ways:
    whole = defender.defender if isinstance(defender, OneWay) else defender
    return {file: (way, read_calibration(folder, file)) for file, way in ways_of(whole).items()}


def moderator_of(
    defender: Defender,
    folder: Path,
    policy: Policy,
    name: str,
    lists: WordLists | None = None,
    *,
    intent_line: bool,
) -> Moderator:
    ways = calibrated_ways(defender, folder)
    return moderator_from(ways, policy, name, lists, intent_line=intent_line)


def moderator_from(
    ways: Ways, policy: Policy, name: str, lists: WordLists | None = None, *, intent_line: bool
) -> Moderator:
    """It answers as `intent_line` says, where the version has the choice."""
    moderators = {file: Moderator(*way, policy, name, lists) for file, way in ways.items()}
    full, brief = moderators[CALIBRATION_FILE], moderators.get(BRIEF_CALIBRATION_FILE)
    if brief is None:
        return full
    usual, other = (full, brief) if intent_line else (brief, full)
    usual.other_ways[not intent_line] = other
    return usual
