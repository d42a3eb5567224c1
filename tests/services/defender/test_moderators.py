"""The two ways of answering, from the model's read to the attacker's job."""

from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

from common.decision.calibration import CALIBRATION_FILE, SHORT_CHARS, Calibration
from common.domain.attempt import Attempt, Episode, Rewrite
from common.domain.example import Source
from common.domain.policy import Category, Policy
from common.domain.verdict import Item
from common.jobs.tasks import Goal, Search
from common.models.protocols import Lengths, Readings
from common.models.vision.settings import VisionSettings
from common.models.vision.ways import BRIEF_CALIBRATION_FILE
from services.defender.moderators import moderator_of
from services.defender.work import DefenderWork, Loaded

POLICY = Policy("test", (Category("scam", "欺诈"),))
TEXTS = [f"加我{number}" for number in range(20)]


class Reader:
    labels = POLICY.labels
    locate = sample = compose = score = NotImplemented

    def __init__(self, **settings):
        self.card, self.read_briefly = SimpleNamespace(settings=VisionSettings(**settings)), {}
        self.lengths = Lengths(self.card.settings.window_chars, SHORT_CHARS)

    def read(self, texts, *, brief=None):
        self.read_briefly |= dict.fromkeys(texts, brief)
        return Readings(np.zeros((len(texts), 2), np.float32), ["" if brief else t for t in texts])


@pytest.fixture
def moderator_for(tmp_path):
    for file, scale in ((CALIBRATION_FILE, 1.0), (BRIEF_CALIBRATION_FILE, 2.0)):
        (tmp_path / file).write_bytes(msgspec.json.encode(Calibration(tail_scale=scale)))
    return lambda reader, intent_line=True: moderator_of(
        reader, tmp_path, POLICY, "v1", intent_line=intent_line
    )


@pytest.mark.parametrize("setting", [True, False])
def test_a_request_wins_over_the_setting_and_each_way_has_its_thresholds(moderator_for, setting):
    usual = moderator_for(Reader(), setting)
    full, brief = usual.answering(True), usual.answering(False)
    assert usual is usual.answering(None) is (full if setting else brief)
    assert [way.moderate([Item("你好")])[0].intent for way in (full, brief)] == ["你好", ""]
    assert brief.thresholds.review == 2 * full.thresholds.review


def test_a_way_that_was_never_trained_is_never_served(moderator_for):
    moderator = moderator_for(Reader(brief_share=0), intent_line=False)
    assert moderator.answering(False).moderate([Item("你好")])[0].intent == "你好"


def test_without_windows_a_long_text_is_read_whole(moderator_for):
    text = "".join(chr(0x4E00 + at) for at in range(400))
    for windows, pieces in ((True, 3), (False, 1)):
        reader = Reader(windows=windows)
        moderator_for(reader).screen([Item(text)])
        assert len(reader.read_briefly) == pieces


@pytest.mark.parametrize("goal", [Goal.TRAIN, Goal.ESCAPE])
def test_self_play_attacks_both_ways_and_evaluation_the_served_one(moderator_for, goal):
    reader = Reader()
    loaded = Loaded(1, 0, moderator_for(reader))
    episodes = tuple(
        Episode(at, Source(at, "加我", "scam"), (Attempt(1, Rewrite(text, ())),))
        for at, text in enumerate(TEXTS)
    )
    (job,) = DefenderWork(lambda *_: loaded, 4).answer(Search(goal, 1, 0, episodes)).jobs
    briefly = [goal is Goal.TRAIN and reader.card.settings.trains_briefly(t) for t in TEXTS]
    assert any(briefly) == (goal is Goal.TRAIN) and not all(briefly)
    intents = [episode.attempts[-1].answer.intent for episode in job.payload.episodes]
    assert intents == ["" if brief else text for text, brief in zip(TEXTS, briefly, strict=True)]
