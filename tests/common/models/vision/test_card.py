import pytest

from common.errors import PaspError
from common.models.vision.card import Card


@pytest.mark.parametrize("labels", [["benign"], ["scam", "benign"], ["benign", "unknown"]])
def test_labels_must_be_the_policys_with_benign_first(labels, settings_for, policy):
    with pytest.raises(PaspError, match="Cannot train on the labels"):
        Card.create(settings_for(), policy, labels)


@pytest.mark.parametrize("change", [{"renderer": "other"}, {"wording": 0}])
def test_a_version_trained_on_other_inputs_is_refused(change, settings_for, policy, tmp_path):
    Card.create(settings_for(), policy, policy.labels).model_copy(update=change).write(tmp_path)
    with pytest.raises(PaspError, match="was trained with"):
        Card.read(tmp_path)


def test_a_folder_without_a_card_is_refused(tmp_path):
    with pytest.raises(PaspError, match="no readable"):
        Card.read(tmp_path)
