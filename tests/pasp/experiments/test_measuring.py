import random

import pytest
import sqlalchemy as sa

from common.domain.example import Example
from common.domain.lineage import Phase
from common.errors import PaspError
from common.jobs.worker import Worker
from common.store import tables
from common.store.arms import arm_counts
from common.store.importing import Batch, import_examples
from common.store.measured_rows import store_measured
from common.store.model_files import ModelFiles
from pasp.experiments import measuring
from pasp.experiments.evaluating import subject_of
from services.coordinator import pruning
from services.coordinator.planning import inputs_stamp


@pytest.fixture
def measure(deployment, broker_url, monkeypatch):
    monkeypatch.setattr(measuring, "POLL_SECONDS", 0)
    deployment.add_usual_rows()
    deployment.begin_play(endless=True)

    def measure(version=None, batches=(), **settings):
        deployment.configure(broker_url=broker_url, **settings)
        given = deployment.call(store_measured, batches) if batches else ()
        subject = deployment.call(subject_of, version or deployment.champion, given)
        return measuring.Measuring(deployment.config, deployment.engine, [subject])

    return measure


def until_attacking(deployment, evaluation):
    def check():
        if any(job.task == "attacker.search" for job in deployment.rows(tables.jobs)):
            raise KeyboardInterrupt
        deployment.work()

    with pytest.raises(KeyboardInterrupt):
        evaluation.finish(check)


def test_an_evaluation_resumes_across_new_runs_and_pruning_and_decides_nothing(deployment, measure):
    head, decided = deployment.publish(), deployment.rows(tables.decisions)
    until_attacking(deployment, measure(head))
    for _ in range(pruning.KEPT_HEADS):
        deployment.publish()
    deployment.execute(sa.update(tables.runs).values(phase=Phase.DONE))
    run = deployment.start(endless=True)
    pruning.prune_versions(deployment.engine, ModelFiles(deployment.config))
    assert not any(version.pruned for version in deployment.rows(tables.versions))
    resumed = measure(head)
    assert resumed.begun_earlier
    resumed.finish(deployment.work)
    figures = resumed.figures(0)
    assert (figures["model"], figures["attacked"], figures["escape_rate"]) == (head.name, 3, 1)
    assert (deployment.run, deployment.rows(tables.decisions)) == (run, decided)
    resumed.close()
    assert not measure(head).begun_earlier


def test_the_attempts_asked_for_hold_whatever_the_workers_settings(deployment, measure):
    evaluation = measure(attacker={"eval_attempts": 1})
    deployment.configure()
    evaluation.finish(deployment.work)
    assert evaluation.figures(0)["outcomes"] == {"held": 3}


def test_a_hopeless_job_fails_the_evaluation_and_is_tried_again_by_the_next(deployment, measure):
    until_attacking(deployment, evaluation := measure())
    deployment.execute(sa.update(tables.jobs).values(parked=True, error="The disk is full"))
    with pytest.raises(PaspError, match="The disk is full"):
        evaluation.finish(deployment.work)
    (again := measure()).finish(deployment.work)
    assert again.figures(0)["attacked"] == 3


def test_a_seed_gives_the_same_attacks_in_any_order_of_jobs(deployment, measure):
    for script in ("fraud>benign", "fraud>fraud>fraud>benign", "fraud"):
        deployment.add(script, "test", 4)

    def attacks(seed, order):
        evaluation, draw = measure(seed=seed), random.Random(order)
        config = deployment.config
        handlers = deployment.players.handlers(config, lambda s: deployment.call(arm_counts, s))
        worker = Worker(handlers, deployment.engine, deployment.broker, config.jobs)

        def work():
            while waiting := deployment.rows(tables.jobs):
                worker.run(draw.choice(waiting).id)

        evaluation.finish(work)
        evaluation.close()
        return evaluation.trials(0)

    assert attacks(seed=1, order=1) == attacks(seed=1, order=2) != attacks(seed=2, order=1)


def test_a_file_is_measured_alone_whatever_it_was_called_before(deployment, measure):
    texts = "benign 今天的天气很不错", "benign 明早一起去爬山吧", "benign 这本小说值得一读"
    rows = [Example(text, "benign") for text in texts]
    deployment.call(import_examples, [Batch("old.csv", "eval", rows)])
    evaluation = measure(batches=[Batch("new.csv", "eval", rows[:2])])
    evaluation.finish(deployment.work)
    assert {trial.text for trial in evaluation.trials(0).values()} == set(texts[:2])
    assert list(evaluation.figures(0)["datasets"]) == ["new.csv"]
    with pytest.raises(PaspError, match="No row can measure"):
        measure(batches=[Batch("new.csv", "eval", [Example("abuse 不认识的类别", "abuse")])])


def test_a_measured_file_resumes_and_leaves_runs_and_imports_as_they_were(deployment, measure):
    def seen_by_runs():
        return deployment.call(inputs_stamp), deployment.call(subject_of, deployment.champion)

    trained = next(row for row in deployment.rows(tables.examples) if row.role == "train")
    fresh = Example("benign 今天的天气很不错", "benign")
    batches = [Batch("new.csv", "eval", [fresh, Example(trained.text, trained.label)])]
    before = seen_by_runs()
    (evaluation := measure(batches=batches)).finish(deployment.work)
    assert [trial.text for trial in evaluation.trials(0).values()] == [fresh.text]
    assert seen_by_runs() == before and measure(batches=batches).done
    relabelled = Batch("later.csv", "train", [Example(fresh.text, "fraud")])
    report = deployment.call(import_examples, [relabelled])
    assert (report.added, report.conflicts) == (1, 0)
    assert deployment.rows(tables.examples)[-1].role != "excluded"
