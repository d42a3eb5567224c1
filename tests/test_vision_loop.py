"""`pasp run` on tiny random vision-language models, with nothing changed but the settings."""

import json

import pytest
import sqlalchemy as sa
from starlette.testclient import TestClient

from benchmarks.smolvlm import SMALLEST_RUN, run_loop, short_rows, variables
from common.config import load_config
from common.domain.example import Example
from common.store.tables import attempts, versions
from common.store.versions import head_of
from services.defender.api.app import create_app
from services.defender.api.batching import Batcher
from services.defender.release import open_release
from services.defender.releasing import write_release
from tests.tiny_models import tiny_model_folder
from tests.vllm_stand_in import StandIn

RECIPE = {
    "sft_epochs": 1,
    "sft_batch": 2,
    "sft_learning_rate": 0.02,
    "min_epoch_rows": 24,
    "learning_rate": 1e-3,
    "steps_per_version": 3,
    "calibration_rows": 1,
}
TOO_LONG = [Example(f"{filler * 320}来下注", "gambling") for filler in ("甲乙", "丙丁", "戊己")]


@pytest.fixture
def play(tmp_path, monkeypatch, database_url, broker_url, engine):
    def play(model, vllm):
        vision = {"model": str(model), "lora_rank": 8, "response_tokens": 32, "dtype": "float32"}
        vision["max_text_chars"] = 600
        settings = SMALLEST_RUN | {
            "defender": {"kind": "vision", "vision": vision, "vllm": vllm},
            "learner": {"recipe": RECIPE},
            "coordinator": SMALLEST_RUN["coordinator"] | {"searches_in_flight": 1},
        }
        urls = {"PASP_DATABASE_URL": database_url, "PASP_BROKER_URL": broker_url}
        for name, value in (variables(settings) | urls | {"OMP_NUM_THREADS": "1"}).items():
            monkeypatch.setenv(name, value)
        run_loop(tmp_path, short_rows(0, 12) + TOO_LONG, minutes=0.02)
        with engine.connect() as db:
            assert db.scalar(sa.select(sa.func.count()).select_from(attempts)) > 0
            head = head_of(db, db.scalar(sa.select(versions.c.lineage_id)))
            write_release(db, load_config(), head, tmp_path / "export")
        assert head.generation >= 1 and head.groups > 0
        # The learner's log-probs are those of the sampler, up to a version or two of lag.
        assert head.metrics["sampler_gap"] < 0.5
        return open_release(load_config(), tmp_path / "export")

    return play


def ask_both_ways(moderator):
    app = create_app(Batcher(load_config().api, moderator), [], 2**20)
    with TestClient(app) as client:
        full, brief = (
            client.post("/v1/moderate", json={"items": [{"text": "今天天气不错"}], **way}).json()
            for way in ({}, {"intent_line": False})
        )
    assert full["results"][0]["scores"] != brief["results"][0]["scores"]
    assert full["results"][0]["model"] == brief["results"][0]["model"] == moderator.model_name


@pytest.mark.parametrize("architecture", ["qwen3_5", "glm4v"])
def test_the_loop_trains_a_version_whose_export_serves(architecture, play, tmp_path, home):
    ask_both_ways(play(tiny_model_folder(architecture, tmp_path / "model"), {}))
    assert json.loads((home / "report" / "report.json").read_text())


def test_the_loop_runs_through_vllm(play, tmp_path):
    model = tiny_model_folder("glm4v", tmp_path / "model", quiet_placeholders=True)
    with StandIn(model) as server:
        ask_both_ways(play(model, {"urls": [server.url]}))
    rollouts = [body for body in server.generated if body["sampling_params"]["n"] > 1]
    assert len({body["model"] for body in server.generated} - {server.base_name}) >= 2
    assert rollouts and server.base_name not in {body["model"] for body in rollouts}
