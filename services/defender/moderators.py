"""A version's moderator, with each way of answering under its own calibration."""

from pathlib import Path

from common.decision.calibration import CALIBRATION_FILE, read_calibration
from common.decision.moderator import Moderator
from common.domain.policy import Policy
from common.domain.word_lists import WordLists
from common.models.protocols import Defender
from common.models.vision.ways import BRIEF_CALIBRATION_FILE, OneWay, ways_of


def moderator_of(
    defender: Defender,
    folder: Path,
    policy: Policy,
    name: str,
    lists: WordLists | None = None,
    *,
    intent_line: bool,
) -> Moderator:
    """It answers as `intent_line` says, where the version has the choice."""
    whole = defender.defender if isinstance(defender, OneWay) else defender
    moderators = {
        file: Moderator(way, read_calibration(folder, file), policy, name, lists)
        for file, way in ways_of(whole).items()
    }
    full, brief = moderators[CALIBRATION_FILE], moderators.get(BRIEF_CALIBRATION_FILE)
    if brief is None:
        return full
    usual, other = (full, brief) if intent_line else (brief, full)
    usual.other_ways[not intent_line] = other
    return usual
