import pytest

from common.config import Config, DefenderConfig, load_config
from common.errors import PaspError

ENDPOINT = {"url": "http://127.0.0.1:9/v1", "model": "any"}
SERVED = {"kind": "vision", "vllm": {"urls": ["http://127.0.0.1:9"]}}


def test_the_paper_preset_switches_off_what_pasp_adds(home):
    (home / "config.toml").write_text('preset = "paper"')
    config = load_config()
    attacker, vision = config.attacker, config.defender.vision
    assert (config.defender.kind, attacker.arm_decay) == ("vision", 1)
    assert not any([attacker.member_credit, attacker.hardest_failures, config.learner.std_floor])
    assert not any([vision.windows, vision.rules_first, vision.brief_share])
    assert not any([config.judge.blind_readability, config.coordinator.plain_share])


def test_a_setting_wins_over_the_preset_and_leaves_the_rest_of_it(monkeypatch):
    monkeypatch.setenv("PASP_PRESET", "paper")
    monkeypatch.setenv("PASP_DEFENDER__VISION__WINDOWS", "true")
    vision = load_config().defender.vision
    assert vision.windows and not vision.rules_first


def test_a_slower_defender_gets_smaller_jobs_and_evaluations():
    local, served, compact = (
        Config(defender=defender).coordinator
        for defender in (DefenderConfig(kind="vision"), SERVED, {})
    )
    assert local.episodes_per_job < served.episodes_per_job < compact.episodes_per_job
    assert local.evaluated_per_label < served.evaluated_per_label < compact.evaluated_per_label


def test_endpoints_get_more_searches_unless_the_defender_is_the_slow_one():
    def in_flight(defender, **more):
        return Config(defender=defender, **more).coordinator.searches_in_flight

    local = {"kind": "vision"}
    assert in_flight(SERVED, judge={"endpoint": ENDPOINT}) > in_flight(SERVED)
    assert in_flight(local, judge={"endpoint": ENDPOINT}) == in_flight(local)


def test_only_what_a_version_learns_starts_a_new_lineage():
    def name(**vision):
        return DefenderConfig(kind="vision", vision=vision).name

    assert name() == name(device="cpu", intent_line=False) != name(image_view=False)


@pytest.mark.parametrize("line", ['preset = "papr"', "defender = 3", "defender.vllm.urls = ['x']"])
def test_a_bad_setting_is_still_named(home, line):
    (home / "config.toml").write_text(line)
    with pytest.raises(PaspError, match=line.partition(" ")[0]):
        load_config()
