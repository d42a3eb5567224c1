import os

import pytest

from common.config import load_config
from common.errors import PaspError
from pasp.experiments.isolation import environment_of, portable_settings
from pasp.experiments.variants import VARIANTS, chosen_variants

SETTINGS = """
database_url = "postgresql://pasp@127.0.0.1:1/theirs"
models_url = "/theirs"
[attacker.endpoints.new]
url = "http://127.0.0.1:1/v1"
model = "new"
api_key = "its-key"
only_for = "evaluation"
"""


@pytest.fixture
def as_workers_see(home, tmp_path, monkeypatch):
    (home / "config.toml").write_text(SETTINGS)
    monkeypatch.setenv("PASP_LEARNER__CLIP", "0.3")
    monkeypatch.setenv("PASP_BROKER_URL", "redis://127.0.0.1:1/0")

    def as_workers_see(name):
        config = load_config()
        with environment_of(tmp_path, VARIANTS[name].settings(portable_settings(config), config)):
            return load_config()

    return as_workers_see


def test_workers_get_the_users_settings_but_none_of_their_stores(as_workers_see):
    before = dict(os.environ)
    config = as_workers_see("picl")
    assert (config.database_url, config.broker_url, config.models_url) == (None, None, None)
    assert (config.learner.clip, config.learner.method) == (0.3, "picl")
    assert not (config.defender.compact.pinyin_view or config.defender.compact.image_view)
    assert os.environ == before


def test_unseen_attackers_attack_alone_and_in_their_own_table_only(as_workers_see):
    assert as_workers_see("pasp").attacker.endpoints == {}
    attacker = as_workers_see("unseen").attacker
    (endpoint,) = attacker.endpoints_for("evaluation").values()
    assert endpoint.api_key.get_secret_value() == "its-key"
    assert not attacker.rules_weight_for("evaluation")


def test_the_held_out_family_is_all_that_attacks_and_none_of_what_trains(as_workers_see):
    attacker = as_workers_see("ctx").attacker
    assert attacker.held_out == attacker.evaluated == ("CTX",)
    assert as_workers_see("ctx-sft").attacker.evaluated == ("CTX",)
    assert as_workers_see("pasp").attacker.held_out == ()


def test_a_variant_brings_its_baseline():
    assert chosen_variants(["ctx,PASP"]) == ["sft", "pasp", "ctx-sft", "ctx"]
    with pytest.raises(PaspError, match="no variant 'grpo'"):
        chosen_variants(["grpo"])
