import gc
import subprocess
import sys

import numpy as np
import pytest
from safetensors.torch import load_file, save_file

from common.decision.calibration import Calibration
from common.decision.moderator import Moderator
from common.domain.policy import Policy
from common.domain.response import Lesson
from common.errors import ModelAway, ModelFailure, PaspError
from common.jobs.tasks import ROLLOUT, Lessons, Postponed
from services.defender.backends import open_defender
from services.defender.work import DefenderWork, Loaded
from tests.vllm_stand_in import StandIn

TEXTS = [f"白家勒，加我{number}" for number in range(8)]


def logits(defender, texts=TEXTS[:1]):
    return defender.read(texts, brief=True).logits


def rewrite_keys(version, change):
    path = version.folder / "adapter_model.safetensors"
    save_file({new: w for key, w in load_file(path).items() if (new := change(key))}, path)


def shelved(shelf):
    return {folder.name for folder in shelf.glob("pasp-*")}


def test_two_processes_share_one_adapter(defender, config_with, version, server):
    again = open_defender(config_with(), version.folder)
    assert again.adapter.name == defender.adapter.name
    assert server.models()[again.adapter.name].root.endswith(again.adapter.name)


def test_a_name_that_stands_for_another_folder_is_refused(defender, config_with, version):
    with pytest.raises(ModelFailure, match="server_adapters_dir"):
        open_defender(config_with(server_adapters_dir="/elsewhere"), version.folder)


def test_a_folder_that_the_server_cannot_read_is_named(config_with, publish, tmp_path):
    with pytest.raises(ModelFailure, match="adapters_dir"):
        open_defender(config_with(server_adapters_dir=str(tmp_path / "none")), publish(7).folder)


def test_a_forgotten_adapter_is_loaded_again(defender, server, tolerance):
    before = logits(defender)
    server.unload(defender.adapter.name)
    np.testing.assert_allclose(logits(defender), before, atol=5 * tolerance)


def test_each_version_has_its_own_name_and_weights(defender, config_with, publish, tolerance):
    newer = publish(1)
    served = open_defender(config_with(), newer.folder)
    assert served.adapter.name != defender.adapter.name
    np.testing.assert_allclose(logits(served), logits(newer.learner), atol=5 * tolerance)
    assert not np.allclose(logits(served), logits(defender), atol=0.1)


def test_keys_that_load_and_apply_nothing_fail_the_probe(config_with, version, server):
    before = set(server.models())
    rewrite_keys(version, lambda key: key.replace("language_model.", ""))
    with pytest.raises(ModelFailure, match="fails the probe"):
        open_defender(config_with(), version.folder)
    assert set(server.models()) <= before


def test_an_adapter_that_equals_the_base_fails_the_probe(config_with, publish):
    with pytest.raises(ModelFailure, match="fails the probe"):
        open_defender(config_with(), publish(spread=0).folder)


def test_other_weights_than_the_learners_fail_the_probe(config_with, version, publish):
    weights = "adapter_model.safetensors"
    (publish(1).folder / weights).replace(version.folder / weights)
    with pytest.raises(ModelFailure, match="fails the probe"):
        open_defender(config_with(), version.folder)


def test_a_version_without_a_probe_is_not_served(config_with, version):
    (version.folder / "probe.json").unlink()
    with pytest.raises(PaspError, match=r"probe\.json"):
        open_defender(config_with(), version.folder)


@pytest.mark.parametrize("checkpoint", ["qwen3_5"], indirect=True)
def test_fused_projections_are_adapted_together(stand_in, defender, config_with, version):
    rewrite_keys(version, lambda key: None if "in_proj_z" in key else key)
    with pytest.raises(ModelFailure, match="did not load"):
        open_defender(config_with(), version.folder)


def test_a_server_without_the_needed_flags_is_told_them(stand_in, config_with, version):
    stand_in.max_lora_rank = 4
    with pytest.raises(ModelFailure, match=r"greater than max_lora_rank.*--max-lora-rank"):
        open_defender(config_with(), version.folder)
    stand_in.faults.add("no runtime updating")
    with pytest.raises(ModelFailure, match="VLLM_ALLOW_RUNTIME_LORA_UPDATING"):
        open_defender(config_with(), version.folder)


def test_after_a_restart_the_adapter_is_probed_again(stand_in, defender):
    stand_in.stop()
    stand_in.start()
    stand_in.faults.add("adapter ignored")
    with pytest.raises(ModelFailure, match="fails the probe"):
        logits(defender)
    stand_in.faults.clear()
    assert np.isfinite(logits(defender)).all()
    assert not any(body.get("load_inplace") for _, body in stand_in.requests)


def test_the_base_is_asked_nothing_but_the_probe(stand_in, defender):
    logits(defender, TEXTS[:2])
    of_base = [body for body in stand_in.generated if body["model"] != defender.adapter.name]
    assert len(of_base) == 1 and "加我" not in stand_in.tokenizer.decode(of_base[0]["token_ids"])


def test_every_replica_is_loaded_and_used_and_covers_for_another(
    stand_in, checkpoint, config_with, version
):
    with StandIn(checkpoint) as second:
        defender = open_defender(config_with(urls=[stand_in.url, second.url]), version.folder)
        assert list(stand_in.adapters) == list(second.adapters) == [defender.adapter.name]
        before = logits(defender, TEXTS)
        assert min(len(stand_in.generated), len(second.generated)) > 2  # more than the probe
    np.testing.assert_allclose(logits(defender, TEXTS), before, atol=1e-3)


def test_a_replica_that_was_down_gets_the_adapter_when_it_is_needed(
    stand_in, checkpoint, config_with, version
):
    with StandIn(checkpoint) as second:
        stand_in.stop()
        defender = open_defender(config_with(urls=[stand_in.url, second.url]), version.folder)
        stand_in.start()
    logits(defender)
    assert list(stand_in.adapters) == [defender.adapter.name]


def test_while_all_replicas_are_down_reading_fails_and_jobs_wait(stand_in, defender):
    policy = Policy("test", defender.card.categories[1:])
    loaded = Loaded(1, 0, Moderator(defender, Calibration(), policy, "v1"))
    roll_out = DefenderWork(lambda *_: loaded, 2).handlers[ROLLOUT]
    stand_in.stop()
    with pytest.raises(ModelAway):
        logits(defender)
    with pytest.raises(Postponed):
        roll_out(Lessons(1, 0, (Lesson(1, TEXTS[0], "scam", "骗钱"),)))


def test_an_adapter_is_retired_only_after_its_last_holder(config_with, publish, server, shelf):
    folder = publish(2).folder
    one, other = (open_defender(config_with(), folder) for _ in range(2))
    name = one.adapter.name
    one.adapter.close()
    assert np.isfinite(logits(other)).all() and name in shelved(shelf)
    del other
    gc.collect()
    newer = open_defender(config_with(), publish(3).folder)
    assert name not in {*server.models(), *shelved(shelf)}
    assert newer.adapter.name in shelved(shelf)


def test_a_killed_holder_keeps_no_adapter(defender, shelf, server):
    name = defender.adapter.name
    hold = "import fcntl, sys; f = open(sys.argv[1]); fcntl.flock(f, 1); print(flush=True); input()"
    command = [sys.executable, "-c", hold, shelf / name / ".holders"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        defender.adapter.close()
        assert name in server.models()
        holder.kill()
    defender.adapter.close()
    assert name not in {*server.models(), *shelved(shelf)}


def test_a_folder_stays_while_a_server_refuses_to_unload_it(stand_in, defender, shelf):
    stand_in.api_key = "changed"
    defender.adapter.close()
    assert shelved(shelf) == {defender.adapter.name}
