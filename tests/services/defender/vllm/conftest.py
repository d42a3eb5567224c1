"""The suite runs against a stand-in, or against a real vLLM as docs/gpu.md describes."""

import gc
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
import torch

from common.config import Config
from common.domain.policy import Category, Policy
from common.models.vision.model import VisionDefender
from common.models.vision.probe import write_probe
from common.models.vision.settings import VisionSettings
from services.defender.backends import open_defender
from services.defender.vllm.fleet import fleet_of
from services.defender.vllm.server import Server
from tests.tiny_models import tiny_model_folder
from tests.vllm_stand_in import StandIn

REAL_URL = os.environ.get("VLLM_TEST_URL")
POLICY = Policy("test", (Category("betting", "博彩", "招揽下注"), Category("scam", "欺诈")))


@dataclass
class Version:
    folder: Path
    learner: VisionDefender


@pytest.fixture(scope="session")
def checkpoint_of(tmp_path_factory):
    @cache
    def checkpoint(architecture):
        folder = tmp_path_factory.mktemp(architecture)
        return str(tiny_model_folder(architecture, folder, quiet_placeholders=True))

    return checkpoint


@pytest.fixture
def checkpoint(request, checkpoint_of):
    if REAL_URL:
        return os.environ["VLLM_TEST_MODEL"]
    return checkpoint_of(getattr(request, "param", "glm4v"))


@pytest.fixture
def stand_in(checkpoint):
    """For a test that switches a fault on or looks inside the server."""
    if REAL_URL:
        pytest.skip("a real server has no switch for this")
    with StandIn(checkpoint) as server:
        yield server


@pytest.fixture
def url(request):
    return REAL_URL or request.getfixturevalue("stand_in").url


@pytest.fixture
def shelf(tmp_path):
    return Path(os.environ["VLLM_TEST_ADAPTERS"]) if REAL_URL else tmp_path / "adapters"


@pytest.fixture
def settings(checkpoint):
    dtype = "auto" if REAL_URL else "float32"
    return VisionSettings(
        model=checkpoint, lora_rank=8, lora_alpha=16, response_tokens=32, dtype=dtype
    )


@pytest.fixture
def config_with(url, shelf, settings):
    def config(**changes):
        vllm = {"urls": [url], "adapters_dir": shelf, "concurrency": 4} | changes
        return Config(defender={"kind": "vision", "vision": settings, "vllm": vllm})

    yield config
    fleet_of.cache_clear()
    gc.collect()


@pytest.fixture
def server(url, config_with):
    return Server(url, config_with().defender.vllm)


@pytest.fixture
def publish(settings, tmp_path):
    def publish(seed=0, spread=0.01 if REAL_URL else 0.05):
        learner = VisionDefender.create(settings, POLICY, POLICY.labels, seed)
        generator = torch.Generator().manual_seed(seed)
        for weight in learner.parameters():
            weight.data.copy_(spread * torch.randn(weight.shape, generator=generator))
        folder = tmp_path / f"version-{seed}"
        learner.save(folder)
        write_probe(learner, folder)
        return Version(folder, learner)

    return publish


@pytest.fixture
def version(publish):
    return publish()


@pytest.fixture
def defender(config_with, version):
    return open_defender(config_with(), version.folder)


@pytest.fixture
def tolerance():
    """Of one token's log-prob."""
    return 0.5 if REAL_URL else 0.02
