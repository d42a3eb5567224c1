"""The baselines and the limits on the attacker, as settings of the one loop."""

from collections import Counter
from dataclasses import replace

import pytest
import sqlalchemy as sa
from pydantic import ValidationError

from benchmarks.in_process import InProcessLoop
from benchmarks.local_endpoint import capable_model
from common.config import Config
from common.domain.attempt import Episode, Rewrite
from common.domain.example import Doubt, Source
from common.domain.lineage import Method, Phase
from common.domain.strategies import STRATEGY_IDS
from common.errors import PaspError
from common.jobs.tasks import Goal, Search
from common.models.loading import load_model
from common.readers.policy_file import default_policy
from common.store import tables
from common.store.doubts import record_check
from common.store.experience import oldest_experience
from common.store.runs import run_settings
from common.strategy_library import STRATEGIES
from pasp.starter import starter_examples
from services.attacker.rules import RuleRewriter
from services.attacker.search import Attacker
from services.attacker.service import configured_rewriter
from services.coordinator.planning import players, start_run
from tests.endpoints import chatting

SOURCE = Source(1, "今晚一起玩牛牛，新朋友欢迎加入", "gambling", intent="牛牛")
COVER = (Source(2, "周末天气不错，我们去爬山", "benign", intent="爬山"),)


def play(deployment, method="self_play", **sections):
    """One round of searches, against a head that is newer than the SFT version."""
    deployment.configure(learner={"method": method}, **sections)
    deployment.add_usual_rows()
    deployment.begin_play()
    deployment.publish()
    return one_round(deployment)


def one_round(deployment):
    deployment.coordinator.tick()
    deployment.work()
    return list(deployment.call(oldest_experience, deployment.run.lineage_id, 1000, []).values())


@pytest.mark.parametrize(
    ("method", "attacked"), [("self_play", {None}), ("picl", {None}), ("offline", {1})]
)
def test_only_offline_attacks_the_sft_version(deployment, monkeypatch, method, attacked):
    deployment.configure(learner={"method": method})
    deployment.add_usual_rows()
    deployment.begin_play()
    assert deployment.publish().id == 2
    asked, load = set(), deployment.players._load
    monkeypatch.setattr(deployment.players, "_load", lambda _, v: asked.add(v) or load(_, v))
    assert one_round(deployment) and asked == attacked


@pytest.mark.parametrize("method", ["self_play", "offline", "picl", "augmentation"])
def test_each_method_gets_balanced_lessons_and_only_the_work_that_it_needs(deployment, method):
    groups = play(deployment, method)
    labels = Counter(group.lesson.label for group in groups)
    assert labels["benign"] == labels["fraud"] > 0
    assert {group.lesson.rewritten for group in groups} == {True, False}
    assert {len(group.responses) for group in groups} == {4 if method == "self_play" else 0}
    for lesson in (group.lesson for group in groups):
        assert lesson.original == (lesson.text.partition("#")[0] if lesson.rewritten else "")
    searched = [row for row in deployment.rows(tables.attempts) if row.evaluation_id is None]
    assert bool(searched) == (method != "augmentation")
    assert deployment.call(run_settings, deployment.run.id)["learner"]["method"] == method


def test_augmentation_trains_only_on_what_the_judge_accepts(deployment):
    deployment.add("fraud>fraud!", count=4)
    lessons = [group.lesson for group in play(deployment, "augmentation")]
    assert any("!" in text for text in deployment.players.judged)
    assert not any("!" in lesson.text for lesson in lessons if lesson.rewritten)


@pytest.mark.parametrize("endless", [False, True])
def test_the_base_model_is_measured_and_never_played(deployment, endless, caplog):
    deployment.configure(learner={"method": "base"}, defender={"kind": "vision"})
    deployment.add_usual_rows()
    deployment.begin_play(minutes=600, endless=endless)
    assert one_round(deployment) == []
    deployment.go_to(Phase.PLAY if endless else Phase.DONE)
    roles = {row.id: row.role for row in deployment.rows(tables.examples)}
    assert "train" not in {roles[source.id] for source in deployment.players.seen}
    assert "protected" not in caplog.text


@pytest.mark.parametrize(
    "change", [{"learner": {"method": "picl"}}, {"attacker": {"held_out": ["CTX"]}}]
)
def test_another_method_or_held_out_family_starts_a_lineage(deployment, change):
    deployment.add_usual_rows()
    first = deployment.start()
    deployment.configure(**change)
    assert deployment.start().lineage_id == deployment.start().lineage_id == first.lineage_id + 1


def test_a_variant_gets_a_lineage_and_spares_an_evaluation_outside_runs(deployment):
    deployment.add_usual_rows()
    first = deployment.start()
    version = deployment.publish()
    for at, run_id in enumerate((None, first.id), 1):
        evaluation = {"run_id": run_id, "name": "e", "version_id": version.id, "stage": "new"}
        deployment.execute(sa.insert(tables.evaluations).values(evaluation))
        deployment.execute(sa.insert(tables.jobs).values(task="t", payload=b"", evaluation_id=at))
    run = deployment.call(start_run, deployment.config, 1, endless=False, variant="a")
    assert (run.variant, run.lineage_id) == ("a", first.lineage_id + 1)
    assert [job.evaluation_id for job in deployment.rows(tables.jobs)] == [1]


def test_doubted_and_unchecked_rows_take_no_part_in_play(deployment):
    for label in ("benign", "fraud"):
        deployment.add(f"{label}>doubted", count=10)
    doubted = [row.id for row in deployment.rows(tables.examples)]
    deployment.call(record_check, max(doubted), dict.fromkeys(doubted, Doubt("abuse", 1.0)))
    groups = play(deployment)
    deployment.checks_labels = False
    deployment.add("fraud>late", count=30)

    def played():
        for _ in range(3):
            deployment.publish()
            groups.extend(one_round(deployment))
        return f"{deployment.players.briefs} {groups}"

    assert "late" not in played()
    deployment.checks_labels = True
    everything = played()
    assert "late" in everything and "doubted" not in everything


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"learner": {"method": "base"}}, "pretrained"),
        ({"attacker": {"held_out": ["FORM-003"]}}, "no strategy is called FORM-003"),
        ({"attacker": {"evaluated": ["ctx"]}}, "no strategy is called ctx"),
        ({"attacker": {"held_out": STRATEGY_IDS}}, "no strategy to train on"),
        ({"attacker": {"rules_only_for": "training"}}, "no attacker for evaluation"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        Config(**settings)


def test_settings_know_the_strategies_of_the_library():
    assert set(STRATEGY_IDS) == set(STRATEGIES)


def search_of(goal, count=200, **fields):
    episodes = tuple(Episode(at, replace(SOURCE, id=at)) for at in range(count))
    return Search(goal, 1, 0, episodes, cover=COVER, **fields)


def families_in(attacker, search):
    (job,) = attacker.advance(search).jobs
    rewrites = [episode.attempts[-1].rewrite for episode in job.payload.episodes]
    return {strategy.split("-")[0] for rewrite in rewrites for strategy in rewrite.strategies}


def attacker_of(rewriter, evaluating=None, **settings):
    return Attacker(rewriter, lambda _: {}, Config(attacker=settings).attacker, evaluating)


def test_evaluation_is_limited_by_its_job_or_else_by_the_settings():
    attacker = attacker_of(RuleRewriter(), evaluated=["CTX"])
    for goal in (Goal.ESCAPE, Goal.DISGUISE):
        assert families_in(attacker, search_of(goal)) == {"CTX"}
        assert families_in(attacker, search_of(goal, strategies=("FORM-002",))) == {"FORM"}
    assert families_in(attacker, search_of(Goal.TRAIN)) > {"CTX", "FORM"}


def test_the_gate_is_played_by_the_training_side(deployment, monkeypatch):
    unseen = attacker_of(RuleRewriter(), Stubborn(), evaluated=["CTX"])
    families = families_in(unseen, search_of(Goal.ESCAPE, for_gate=True, held_out=("CTX",)))
    assert "FORM" in families and "CTX" not in families

    searches, advance = [], Attacker.advance
    monkeypatch.setattr(Attacker, "advance", lambda a, s: searches.append(s) or advance(a, s))
    play(deployment, attacker={"held_out": ["KNOW-001"]})
    deployment.finish()
    roles = {row.id: row.role for row in deployment.rows(tables.examples)}
    seen = {(roles[s.episodes[0].source.id], s.for_gate, s.held_out) for s in searches}
    assert seen == {(role, role == "gate", ("KNOW-001",)) for role in ("train", "gate", "test")}


class Stubborn:
    name, strategies = "stubborn", ("CTX-001", "FORM-001")

    def rewrite(self, briefs):
        return [Rewrite("改写", ("CTX-001",))] * len(briefs)


def test_a_rewrite_that_uses_a_held_out_strategy_unasked_is_dropped():
    assert families_in(attacker_of(Stubborn()), search_of(Goal.TRAIN, held_out=("CTX",))) == set()


def test_a_limit_that_leaves_the_attacker_nothing_is_an_error():
    with pytest.raises(PaspError, match="no strategy within SEM"):
        attacker_of(Stubborn(), evaluated=["SEM"])


def test_training_and_evaluation_have_their_own_attackers(engine):
    with chatting(engine, capable_model) as (chat, server):
        unseen = {"url": chat.endpoint.url, "model": "unseen", "only_for": "evaluation"}
        limits = {"rules_only_for": "training", "held_out": ["SEM"], "evaluated": ["FORM"]}
        config = Config(attacker={"endpoints": {"other": unseen}} | limits)
        training = configured_rewriter(config, engine, "training")
        evaluating = configured_rewriter(config, engine, "evaluation")
        attacker = Attacker(training, lambda _: {}, config.attacker, evaluating)
        assert families_in(attacker, search_of(Goal.TRAIN, 8)) and not server.requests
        attacker.advance(search_of(Goal.ESCAPE, 8))
    assert len(server.requests) == 8
    assert "FORM-001" in server.requests[0].instructions
    assert not any("CTX-001 " in request.instructions for request in server.requests)
    assert players(config.model_dump(mode="json")) == {
        "attacker": "unseen (only FORM)",
        "training_attacker": "rules (without SEM)",
        "judge": "rules",
    }


@pytest.mark.parametrize("method", [m for m in Method if m is not Method.BASE])
def test_the_in_process_loop_trains_by_each_method_and_never_on_a_held_out_family(
    small_model, monkeypatch, method
):
    used, rewrite = Counter(), RuleRewriter.rewrite

    def recorded(self, briefs):
        written = rewrite(self, briefs)
        used.update(s.split("-")[0] for one in written if one for s in one.strategies)
        return written

    monkeypatch.setattr(RuleRewriter, "rewrite", recorded)
    recipe = {"groups_per_step": 64, "steps_per_version": 2}
    config = Config(learner={"method": method, "recipe": recipe}, attacker={"held_out": ["CTX"]})
    rows = [Source(at, row.text, row.label) for at, row in enumerate(starter_examples())]
    model = load_model(small_model)
    model.attach_reference(small_model)
    loop = InProcessLoop(config, model, default_policy(), rows[1::5], rows[::20])
    texts = [row.text for row in rows[:20]]
    before = model.read(texts).logits
    metrics = loop.next_version(0.0)
    assert metrics["groups"] == 128 and (model.read(texts).logits != before).any()
    assert ("kl" in metrics, "consistency" in metrics) == (method == "self_play", method == "picl")
    assert used["FORM"] and not used["CTX"]
    if method is Method.OFFLINE:
        assert (loop._sft.moderator.defender.read(texts).logits == before).all()
