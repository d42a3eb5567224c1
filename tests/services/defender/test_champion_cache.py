import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock
from safetensors.numpy import load_file, save_file

from benchmarks.moderating.swaps import promote
from common.config import load_config
from common.domain.verdict import Item
from common.errors import PaspError
from common.readers.policy_file import default_policy
from common.store.versions import record_decision
from common.store.word_lists import add_phrases, remove_phrases
from services.defender import champion_cache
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


def make_champion(engine, version):
    with engine.begin() as db:
        record_decision(db, version.id, True, [], None)


def test_the_last_two_models_stay_so_that_a_rollback_needs_no_store(
    engine, cache, small_model, home
):
    cache.current(engine)
    promoted = []
    for _ in range(2):
        promoted.append(promote(engine, load_config(), small_model, default_policy()))
        assert cache.current(engine).model_name == promoted[-1].name
    with engine.begin() as db:
        add_phrases(db, "deny", ["公园"], "abuse")
    cache.current(engine)
    kept = {path.name for path in home.glob("release/model-*")}
    assert kept == {f"model-{version.folder}" for version in promoted}
    shutil.rmtree(home / "models")
    make_champion(engine, promoted[0])
    assert cache.current(engine).model_name == promoted[0].name


def test_a_failed_version_waits_for_its_retry_but_a_rollback_from_it_does_not(
    engine, champion, small_model, home, monkeypatch
):
    monkeypatch.setenv("PASP_API__POLL_SECONDS", "1000")
    cache = ChampionCache(load_config())
    broken = promote(engine, load_config(), small_model, default_policy())
    stored = next(home.glob(f"models/{broken.folder}/{WEIGHTS}"))
    hidden = stored.rename(home / "hidden")
    with pytest.raises(PaspError):
        cache.current(engine)
    hidden.rename(stored)
    with pytest.raises(PaspError):
        cache.current(engine)
    make_champion(engine, champion)
    assert cache.current(engine).model_name == champion.name


def test_the_cache_opens_while_another_process_is_stuck_in_it(
    engine, cache, champion, home, monkeypatch
):
    cache.current(engine)
    monkeypatch.setattr(champion_cache, "LOCK_PATIENCE_SECONDS", 0.01)
    with FileLock(home / "release.lock"), ThreadPoolExecutor(1) as other:
        assert (
            other.submit(ChampionCache(load_config()).cached).result().model_name == champion.name
        )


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
    sound = promote(engine, load_config(), small_model, default_policy())
    cache.current(engine)
    kept = {path.name for path in home.glob("release/model-*")}
    assert kept == {f"model-{champion.folder}", f"model-{sound.folder}"}


def test_a_damaged_cache_is_mended_from_the_store(engine, cache, champion, home):
    cache.current(engine)
    next(home.glob(f"release/*/{WEIGHTS}")).write_bytes(b"")
    restarted = ChampionCache(load_config())
    with pytest.raises(PaspError, match="checksum"):
        restarted.cached()
    assert restarted.current(engine).model_name == champion.name
