"""Real compact models at the gate, before the real attacker, judge and defender."""

import random
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import msgspec
import sqlalchemy as sa
import torch

from common.decision.calibration import CALIBRATION_FILE, Calibration
from common.domain.example import Source
from common.domain.lineage import Phase
from common.domain.response import Lesson
from common.models.compact.model import CompactDefender
from common.readers.policy_file import default_policy
from common.store import tables
from common.store.arms import arm_counts
from common.store.history import measured_decisions
from common.store.model_files import ModelFiles
from common.store.policies import set_policy
from common.store.versions import update_version
from pasp.starter import starter_examples
from services.attacker.rules import RuleRewriter
from services.attacker.search import Attacker
from services.defender.service import Replica
from services.judge.rules import RuleJudge
from services.judge.work import JudgeWork
from services.learner.calibrating import calibrate
from services.learner.sft import fine_tune

LABELS = default_policy().labels


def trained(model, lessons, epochs):
    fine_tune(model, replace(model.recipe, sft_epochs=epochs), lessons, 0, lambda _: None)
    return model


def with_flipped_labels(lessons):
    """As `small_model` was trained, but for a fifth of the labels."""
    draw = random.Random(0)
    noisy = [
        replace(one, label=draw.choice([label for label in LABELS if label != one.label]))
        if draw.random() < 0.2
        else one
        for one in lessons
    ]
    return trained(CompactDefender.create(LABELS, noisy, seed=0), noisy, 3)


def always_saying(model, label):
    leaning = torch.tensor([1.0 if one == label else -1.0 for one in model.labels[1:]])
    model._weights.verdict.bias.data += 10 * leaning
    return model


def real_players(deployment):
    config = deployment.config
    attacker = Attacker(RuleRewriter(), lambda s: deployment.call(arm_counts, s), config.attacker)
    defender = Replica(config, deployment.engine)
    handlers = {**attacker.handlers, **JudgeWork(RuleJudge()).handlers, **defender.handlers}
    return SimpleNamespace(handlers=lambda _: handlers)


def test_the_gate_refuses_three_bad_models_and_promotes_a_better_one(
    deployment, small_model, tmp_path_factory
):
    rows = [Source(at, row.text, row.label) for at, row in enumerate(starter_examples())]
    # `small_model` has not been trained on every fifth row.
    calibrating, gated, training = rows[::10], rows[5::10], [row for row in rows if row.id % 5]
    intents = RuleJudge().reference_intents(training)
    lessons = [Lesson(r.id, r.text, r.label, i) for r, i in zip(training, intents, strict=True)]
    stored = [
        {"text": r.text, "label": r.label, "role": role, "digest": r.id.to_bytes(4)}
        | {"context": "", "dataset": "posts", "origin": "train"}
        for role, own in (("gate", gated), ("train", training[::200]))
        for r in own
    ]
    deployment.execute(sa.insert(tables.examples).values(stored))
    deployment.call(set_policy, default_policy())
    sizes = {"episodes_per_job": 256, "attacked_per_category": 40}
    deployment.configure(sizes, attacker={"eval_attempts": 4})
    deployment.players = real_players(deployment)
    deployment.coordinator._feeder.searches = lambda *_: []  # the models are trained here

    def publish(model, calibrated=True):
        model.save(folder := tmp_path_factory.mktemp("model"))
        counts = Counter(row.label for row in rows)
        calibration = calibrate(model, calibrating, counts) if calibrated else Calibration()
        (folder / CALIBRATION_FILE).write_bytes(msgspec.json.encode(calibration))
        name, checksums = ModelFiles(deployment.config).write(folder)
        version = deployment.publish()
        deployment.call(update_version, version.id, folder=name, checksums=checksums)

    def gate(model, **options):
        deployment.begin_play(endless=True)
        publish(model, **options)
        deployment.execute(sa.update(tables.runs).values(played_seconds=60))
        deployment.go_to(Phase.DONE)
        decision = deployment.call(measured_decisions)[-1]
        return decision.ruling, decision.figures["head"], decision.figures["champion"]

    def champion():
        return CompactDefender.load(small_model)

    deployment.start(endless=True)
    publish(champion())
    ruling, head, _ = gate(always_saying(champion(), "fraud"), calibrated=False)
    assert (ruling, head["plain_fpr"]) == ("refused", 1)
    ruling, head, _ = gate(always_saying(champion(), "benign"), calibrated=False)
    assert (ruling, head["categories"]["fraud"]["recall"], head["plain_fpr"]) == ("refused", 0, 0)
    ruling, head, _ = gate(with_flipped_labels(lessons))
    assert ruling == "refused" and head["macro_f1"] > 0.5  # plausible, and still refused
    assert deployment.champion.generation == 0
    ruling, head, old = gate(trained(champion(), lessons, 10))  # it had been stopped early
    assert ruling == "promoted" and head["macro_f1"] > old["macro_f1"] and head["attacked"]
    assert deployment.champion.id == head["version"]
