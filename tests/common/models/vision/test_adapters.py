import gc
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file, save_file
from transformers import AutoModelForImageTextToText

from common.domain.response import Lesson
from common.errors import PaspError
from common.models.vision.model import VisionDefender

TEXT = "白家勒，加我"
WEIGHTS = "adapter_model.safetensors"


def response_of(defender):
    return defender.compose(Lesson(1, TEXT, "betting", "百家乐"))


def logprobs_of(defender):
    return defender.score([TEXT], [response_of(defender)])[0].logprobs


def train_a_step(defender):
    optimiser = torch.optim.Adam(defender.parameters(), 0.01)
    (-defender.logprobs([TEXT], [[response_of(defender)]]).sum()).backward()
    optimiser.step()


def test_a_saved_adapter_reloads_to_the_same_logprobs(architecture, defender_for, tmp_path):
    defender = defender_for(architecture)
    defender.save(tmp_path)
    saved = pytest.approx(logprobs_of(defender), abs=1e-5)
    assert logprobs_of(VisionDefender.load(tmp_path)) == saved
    assert logprobs_of(defender_for(architecture, seed=1)) != saved


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_only_the_language_models_lora_weights_train(architecture, dtype, defender_for, tmp_path):
    defender_for(architecture, dtype=dtype, gradient_checkpointing=dtype == "bfloat16").save(
        tmp_path
    )
    defender = VisionDefender.load(tmp_path)
    defender.attach_reference(tmp_path)
    weights = dict(defender._adapter.base.model.named_parameters())
    before = {name: weight.clone() for name, weight in weights.items()}
    train_a_step(defender)

    changed = {name for name, weight in weights.items() if not weight.equal(before[name])}
    assert {id(weights[name]) for name in changed} == set(map(id, defender.parameters()))
    language_model = "model.text_model." if architecture == "smolvlm" else "model.language_model."
    assert all(name.startswith(language_model) and ".lora_" in name for name in changed)
    assert {weights[name].dtype for name in changed} == {torch.float32}
    assert not any(weight.requires_grad for name, weight in weights.items() if "lora_" not in name)


def test_the_saved_files_are_an_ordinary_peft_adapter(defender_for, tmp_path):
    other, defender = defender_for(seed=1), defender_for()
    defender.save(tmp_path)
    config = json.loads((tmp_path / "adapter_config.json").read_text())
    assert (config["r"], config["lora_alpha"], config["lora_dropout"]) == (8, 16, 0)
    saved = load_file(tmp_path / WEIGHTS)
    assert len(saved) == len(list(other.parameters()))
    assert all(key.startswith("base_model.model.model.language_model.layers.") for key in saved)
    adapted = {key.split(".")[-3] for key in saved}
    assert adapted >= {"in_proj_qkv", "in_proj_z", "in_proj_b", "in_proj_a"}

    base = AutoModelForImageTextToText.from_pretrained(defender.card.base_model)
    loaded = [
        w for n, w in PeftModel.from_pretrained(base, tmp_path).named_parameters() if "lora_" in n
    ]
    assert all(a.equal(b) for a, b in zip(loaded, defender.parameters(), strict=True))


def test_versions_share_the_base_and_each_answers_with_its_own_adapter(
    defender_for, tmp_path, monkeypatch
):
    for seed in (1, 2):
        defender_for(seed=seed).save(tmp_path / str(seed))
    old = VisionDefender.load(tmp_path / "1")
    before = logprobs_of(old)
    monkeypatch.setattr(
        AutoModelForImageTextToText, "from_pretrained", lambda *_, **__: pytest.fail("reloaded")
    )
    new = VisionDefender.load(tmp_path / "2")
    new.attach_reference(tmp_path / "1")
    after = logprobs_of(new)
    assert after != before
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(logprobs_of, [old, new] * 3)) == [before, after] * 3

    name, adapters = old._adapter._name, new._adapter.base.peft.peft_config
    assert name in adapters
    del old
    gc.collect()
    assert logprobs_of(new) == after
    assert name not in adapters


def test_the_reference_stays_the_saved_version_after_a_resume(defender_for, tmp_path):
    defender = defender_for()
    defender.save(tmp_path / "sft")
    at_sft = logprobs_of(defender)
    train_a_step(defender)
    defender.save(tmp_path / "head")

    resumed = VisionDefender.load(tmp_path / "head")
    with pytest.raises(PaspError, match="no KL reference"):
        resumed.reference_logprobs([TEXT], [[response_of(resumed)]])
    resumed.attach_reference(tmp_path / "sft")
    train_a_step(resumed)
    reference = resumed.reference_logprobs([TEXT], [[response_of(resumed)]])
    assert not reference.requires_grad
    assert reference[0, 0].tolist() == pytest.approx(at_sft, abs=1e-4)
    assert sum(logprobs_of(resumed)) > sum(logprobs_of(defender)) > sum(at_sft)


def test_a_reference_with_another_prompt_is_refused(defender_for, tmp_path):
    defender_for(pinyin_view=False).save(tmp_path)
    with pytest.raises(PaspError, match="cannot be the KL reference"):
        defender_for().attach_reference(tmp_path)


def test_a_new_adapter_depends_on_its_seed_alone(settings_for, policy):
    def weights(seed):
        defender = VisionDefender.create(settings_for(), policy, policy.labels, seed)
        return torch.cat([weight.flatten() for weight in defender.parameters()])

    assert weights(1).equal(weights(1))
    assert not weights(1).equal(weights(2))


def test_an_adapter_that_would_apply_nothing_is_refused(defender_for, tmp_path):
    defender_for().save(tmp_path)
    weights = load_file(tmp_path / WEIGHTS)
    renamed = {key.replace("language_model.", ""): w.clone() for key, w in weights.items()}
    save_file(renamed, tmp_path / WEIGHTS)
    with pytest.raises(PaspError, match="does not fit"):
        VisionDefender.load(tmp_path)
    (tmp_path / WEIGHTS).write_bytes(b"cut off")
    with pytest.raises(PaspError, match="Cannot read"):
        VisionDefender.load(tmp_path)
