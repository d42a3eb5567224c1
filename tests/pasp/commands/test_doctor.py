import json
import socket

import pytest
import sqlalchemy as sa
import torch
from typer.testing import CliRunner

from common.models.vision import hardware
from common.store.database import migrate, schema_revision
from pasp.cli import app
from tests.tiny_models import tiny_model_folder
from tests.vllm_stand_in import StandIn


@pytest.fixture
def doctor(monkeypatch, database_url, broker_url):
    def doctor(**settings):
        for name, value in (
            {"database_url": database_url, "broker_url": broker_url} | settings
        ).items():
            monkeypatch.setenv(
                f"PASP_{name.upper()}", value if isinstance(value, str) else json.dumps(value)
            )
        result = CliRunner().invoke(app, ["doctor"], catch_exceptions=False)
        lines = result.stdout.splitlines()
        faults = dict(line[7:].split(": ", 1) for line in lines if line.startswith("FAULT"))
        assert result.exit_code == bool(faults)
        return faults, result.stdout

    return doctor


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return str(tiny_model_folder("qwen3_5", tmp_path_factory.mktemp("model")))


def test_a_sound_deployment_has_no_fault(doctor):
    faults, printed = doctor()
    assert not faults
    assert all(f"{name}: " in printed for name in ("database", "broker", "fonts", "gpu", "model"))


def test_each_server_that_is_down_is_named_without_its_password(doctor, closed_port):
    faults, printed = doctor(
        database_url=f"postgresql://user:sesame@127.0.0.1:{closed_port}/pasp",
        broker_url=f"redis://:sesame@127.0.0.1:{closed_port}",
        judge={
            "endpoint": {"url": f"http://127.0.0.1:{closed_port}/v1", "model": "m", "retries": 0}
        },
    )
    assert set(faults) == {"database", "broker", "judge", "model"}
    assert "PASP_DATABASE_URL" in faults["database"] and "PASP_BROKER_URL" in faults["broker"]
    assert "sesame" not in printed


def test_an_older_schema_is_a_fault_and_is_not_migrated(doctor, engine):
    with engine.begin() as db:
        db.execute(sa.text("DROP SCHEMA public CASCADE; CREATE SCHEMA public"))
    assert not doctor()[0]
    with engine.begin() as db:
        migrate(db, "0001")
    assert "0001, older" in doctor()[0]["database"]
    with engine.connect() as db:
        assert schema_revision(db) == "0001"


def test_a_newer_schema_is_a_fault(doctor, engine):
    with engine.begin() as db:
        db.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    assert "newer pasp" in doctor()[0]["database"]


@pytest.mark.parametrize("url", ["{home}/file/models", "nowhere://models"])
def test_an_unusable_model_store_is_a_fault_before_any_training(doctor, home, url):
    (home / "file").touch()
    assert list(doctor(models_url=url.format(home=home))[0]) == ["model store"]


def test_a_bad_setting_is_a_fault(doctor):
    assert "seed" in doctor(seed="many")[0]["settings"]


def test_adapter_loading_is_tried_on_each_replica_before_any_training(doctor, model, home):
    with StandIn(model) as sound, StandIn(model) as low:
        low.max_lora_rank = 16
        vllm = {"urls": [sound.url, low.url]}
        faults, _ = doctor(defender={"kind": "vision", "vision": {"model": model}, "vllm": vllm})
    assert list(faults) == [f"vllm {low.url.removeprefix('http://')}"]
    assert "--max-lora-rank" in next(iter(faults.values()))
    assert sound.generated and not sound.adapters and not list(home.glob("adapters/pasp-*"))


@pytest.mark.parametrize(("total", "faulty"), [(10**6, ["gpu"]), (10**11, [])])
def test_a_gpu_that_is_too_small_is_a_fault(doctor, model, monkeypatch, total, faulty):
    monkeypatch.setattr(hardware, "choose_device", lambda _: torch.device("cuda", 0))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (total, total))
    assert list(doctor(defender={"kind": "vision", "vision": {"model": model}})[0]) == faulty
