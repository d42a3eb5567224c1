import pytest

from common.config import Config, load_config
from common.errors import PaspError

ENDPOINT = {"url": "http://127.0.0.1/v1", "model": "m"}


def test_without_endpoints_nothing_is_configured_and_jobs_run_one_at_a_time():
    config = Config()
    assert not config.attacker.by_name and not config.judge.by_name
    assert config.attacker.jobs_at_once == config.judge.jobs_at_once == 1


def test_a_key_from_the_environment_joins_the_file_and_is_never_dumped(home, monkeypatch):
    (home / "config.toml").write_text(
        '[attacker.endpoints.big]\nurl = "http://127.0.0.1/v1"\nmodel = "m"\n'
        'extra_body = {token = "sk-other"}'
    )
    monkeypatch.setenv("PASP_ATTACKER__ENDPOINTS__BIG__API_KEY", "sk-secret\n")
    config = load_config()
    assert config.attacker.endpoints["big"].api_key.get_secret_value() == "sk-secret"
    assert "sk-" not in config.model_dump_json() + repr(config)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('[judge.endpoint]\nurl = "http://127.0.0.1/v1"', "model"),
        ('[judge.endpoint]\nmodel = "m"', "url"),
        ('[judge.endpoint]\nmodel = "m"\nurl = "127.0.0.1/v1"', "https://host/v1"),
        ('[judge.endpoint]\nmodel = "m"\nurl = "http://u:sk-secret@127.0.0.1"', "api_key"),
        ('[judge.endpoint]\nmodel = "m"\nurl = "http://127.0.0.1?key=sk-secret"', "api_key"),
        ('[judge]\ndaily_cost = 5\nendpoint = {model = "m", url = "http://127.0.0.1"}', "price"),
        ("[attacker]\nrules_weight = 0", "attacker.endpoints"),
    ],
)
def test_a_bad_setting_is_named_without_its_value(home, settings, message):
    (home / "config.toml").write_text(settings)
    with pytest.raises(PaspError, match=message) as raised:
        load_config()
    assert "sk-secret" not in str(raised.value)


def test_endpoints_get_small_jobs_and_enough_of_them():
    suited = Config(attacker={"endpoints": {"a": ENDPOINT | {"concurrency": 64}}}).coordinator
    assert suited.episodes_per_job < Config().coordinator.episodes_per_job
    assert suited.episodes_per_job * suited.searches_in_flight > 2 * 64


def test_chosen_job_sizes_are_kept():
    chosen = {"episodes_per_job": 64, "searches_in_flight": 1}
    config = Config(judge={"endpoint": ENDPOINT}, coordinator=chosen)
    assert config.coordinator.model_dump(include=set(chosen)) == chosen
