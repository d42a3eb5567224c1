import shutil

import pytest
from safetensors.numpy import load_file, save_file

from benchmarks.moderating.swaps import promote
from common.config import load_config
from common.domain.verdict import Item
from common.errors import PaspError
from common.readers.policy_file import default_policy
from common.store.word_lists import add_phrases, remove_phrases
from services.defender.champion_cache import ChampionCache

WEIGHTS = "weights*"


@pytest.fixture
def cache(champion):
    return ChampionCache(load_config())


def test_nothing_is_served_before_there_is_a_champion(engine):
    cache = ChampionCache(load_config())
    assert cache.cached() is None and cache.current(engine) is None


def test_every_change_to_the_lists_is_followed_without_loading_the_model_again(engine, cache):
    first = cache.current(engine)
    assert cache.current(engine) is first
    for change, label in (
        (lambda db: add_phrases(db, "deny", ["公园"], "abuse"), "abuse"),
        (lambda db: add_phrases(db, "deny", ["公园"], "fraud"), "fraud"),
        (lambda db: remove_phrases(db, ["公园"]), "benign"),
    ):
        with engine.begin() as db:
            change(db)
        moderator = cache.current(engine)
        assert moderator.moderate([Item("今天天气不错，一起去公园散步吧")])[0].label == label
        assert moderator.defender is first.defender


def test_only_the_newest_model_stays_in_the_cache(engine, cache, small_model, home):
    cache.current(engine)
    version = promote(engine, load_config(), small_model, default_policy())
    assert cache.current(engine).model_name == version.name
    assert [path.name for path in home.glob("release/model-*")] == [f"model-{version.folder}"]


@pytest.mark.parametrize("fault", ["damaged", "missing", "not numbers"])
def test_a_corrupt_version_never_replaces_the_cached_one(
    engine, cache, champion, small_model, home, tmp_path, fault
):
    cache.current(engine)
    model = shutil.copytree(small_model, tmp_path / "model")
    if fault == "not numbers":
        weights = next(model.glob(WEIGHTS))
        tensors = load_file(weights)
        spoiled = {k: t * float("nan") if t.dtype.kind == "f" else t for k, t in tensors.items()}
        save_file(spoiled, weights)
    version = promote(engine, load_config(), model, default_policy())
    stored = next(home.glob(f"models/{version.folder}/{WEIGHTS}"))
    if fault == "damaged":
        stored.write_bytes(stored.read_bytes()[:-1])
    elif fault == "missing":
        stored.unlink()
    with pytest.raises(PaspError):
        cache.current(engine)
    assert ChampionCache(load_config()).cached().model_name == champion.name


def test_a_damaged_cache_is_mended_from_the_store(engine, cache, champion, home):
    cache.current(engine)
    next(home.glob(f"release/*/{WEIGHTS}")).write_bytes(b"")
    restarted = ChampionCache(load_config())
    with pytest.raises(PaspError, match="checksum"):
        restarted.cached()
    assert restarted.current(engine).model_name == champion.name
