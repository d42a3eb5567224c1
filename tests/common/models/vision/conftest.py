from functools import cache

import pytest
import torch

from common.domain.policy import Category, Policy
from common.models.vision.card import Card
from common.models.vision.frontend import load_frontend
from common.models.vision.model import VisionDefender
from common.models.vision.settings import VisionSettings
from tests.tiny_models import ARCHITECTURES, tiny_model_folder

# One name is the start of another, so their verdict lines share all but their last tokens.
POLICY = Policy(
    "test",
    (
        Category("betting", "博彩", "招揽下注"),
        Category("betting_ad", "博彩广告"),
        Category("scam", "欺诈"),
    ),
)


@pytest.fixture(scope="module", autouse=True)
def _one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def policy():
    return POLICY


@pytest.fixture(scope="session", params=ARCHITECTURES)
def architecture(request):
    return request.param


@pytest.fixture(scope="session")
def settings_for(tmp_path_factory):
    @cache
    def folder(architecture):
        return tiny_model_folder(architecture, tmp_path_factory.mktemp(architecture))

    def settings(architecture="qwen3_5", **changes):
        small = {"lora_rank": 8, "lora_alpha": 16, "response_tokens": 32, "dtype": "float32"}
        return VisionSettings(model=str(folder(architecture)), device="cpu", **small | changes)

    return settings


@pytest.fixture(scope="session")
def frontend_for(settings_for):
    def frontend(architecture="qwen3_5", **changes):
        settings = settings_for(architecture, **changes)
        return load_frontend(Card.create(settings, POLICY, POLICY.labels))

    return frontend


@pytest.fixture(scope="session")
def defender_for(settings_for):
    def defender(architecture="qwen3_5", seed=0, **changes):
        """Its adapter is random, since a new one equals the base model."""
        settings = settings_for(architecture, **changes)
        model = VisionDefender.create(settings, POLICY, POLICY.labels, seed)
        generator = torch.Generator().manual_seed(seed)
        for weight in model.parameters():
            weight.data.normal_(0, 0.05, generator=generator)
        return model

    return defender
