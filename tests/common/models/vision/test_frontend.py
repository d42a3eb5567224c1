import shutil

import pytest
from transformers import LlamaConfig

from common.errors import PaspError
from common.models.vision.card import Card
from common.models.vision.frontend import load_frontend
from common.models.vision.model import VisionDefender
from common.models.vision.settings import VisionSettings


def test_the_frontend_needs_no_weights_but_the_defender_does(settings_for, policy, tmp_path):
    folder = tmp_path / "model"
    shutil.copytree(settings_for().model, folder, ignore=shutil.ignore_patterns("*.safetensors"))
    card = Card.create(VisionSettings(model=str(folder)), policy, policy.labels)
    assert load_frontend(card).answers.compose("骗钱", "scam", brief=False).label == "scam"
    with pytest.raises(PaspError, match="Could not load"):
        VisionDefender(card)


def test_a_folder_with_no_image_text_model_is_refused(policy, tmp_path):
    card = Card.create(VisionSettings(model=str(tmp_path)), policy, policy.labels)
    with pytest.raises(PaspError, match="Could not load"):
        load_frontend(card)
    LlamaConfig().save_pretrained(tmp_path)
    with pytest.raises(PaspError, match="is a llama model"):
        load_frontend(card)
