import pytest

from common.errors import PaspError
from common.readers.policy_drafts import draft_policy
from common.readers.policy_file import default_policy


def test_known_labels_keep_their_category_and_others_get_a_new_one():
    policy = draft_policy("p", ["正常", "赌博", "Hate Speech", "hate-speech", "灌水"])
    assert policy.violations[0] == default_policy().violations[0]
    assert policy.labels == ("benign", "gambling", "hate_speech", "hate_speech_", "灌水")
    assert policy.resolve("HATE SPEECH") == "hate_speech"


def test_the_benign_label_is_never_guessed():
    with pytest.raises(PaspError, match="--benign"):
        draft_policy("p", ["0", "1"])
    policy = draft_policy("p", ["0", "1"], benign=["1"])
    assert (policy.resolve("1"), policy.resolve("0")) == ("benign", "category_0")


def test_the_benign_label_must_be_in_the_file():
    with pytest.raises(PaspError, match="No row has the label 'ok'"):
        draft_policy("p", ["0", "1"], benign=["ok"])


def test_a_column_of_free_text_is_not_taken_for_labels():
    with pytest.raises(PaspError, match="--label-column"):
        draft_policy("p", map(str, range(500)), benign=["0"])
