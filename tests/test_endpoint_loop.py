"""Language-model attacker and judge as worker processes, on real queues.

LLAMA_CPP_URL, such as http://127.0.0.1:8080/v1, also runs the loop against that server.
"""

import json
import os
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from benchmarks.local_endpoint import capable_model, serving
from common.config import load_config
from common.domain.example import Source
from common.jobs.broker import Broker
from common.jobs.leases import add_jobs, claim_job
from common.jobs.tasks import SEARCH, VERDICT, Goal, Search
from common.readers.policy_file import default_policy
from common.store.attempts import new_episodes
from common.store.importing import Batch, import_examples
from common.store.policies import set_policy
from common.store.sources import load_sources, set_intents, without_intent
from common.store.tables import attempts, examples, jobs, runs
from pasp.local import services_running
from pasp.local.workers import WORKER_COMMAND
from pasp.reporting.progress import follow
from pasp.reporting.writing import summary, write_report
from pasp.starter import starter_examples
from services.coordinator.planning import start_run
from services.judge.rules import RuleJudge
from tests.endpoints import end_pauses, error

KEY = "sk-never-shown"


@pytest.fixture
def configure(database_url, broker_url, monkeypatch):
    def configure(endpoint, rules_weight=0, **sections):
        attacker = {"rules_weight": rules_weight, "train_attempts": 2, "eval_attempts": 2}
        sections |= {"attacker": attacker | {"endpoints": {"a": endpoint}}}
        for name, section in (sections | {"judge": {"endpoint": endpoint}}).items():
            monkeypatch.setenv(f"PASP_{name.upper()}", json.dumps(section))
        monkeypatch.setenv("PASP_DATABASE_URL", database_url)
        monkeypatch.setenv("PASP_BROKER_URL", broker_url)
        return load_config()

    return configure


def until(condition):
    for _ in range(1200):
        if found := condition():
            return found
        time.sleep(0.1)
    raise AssertionError("it never happened")


def rows(engine, statement):
    with engine.begin() as db:
        return db.execute(statement).all()


@contextmanager
def attacking(config, engine, searches):
    with engine.begin() as db:
        batches = [new_episodes(db, [Source(n, "来玩百家乐", "gambling")]) for n in range(searches)]
        tickets = add_jobs(db, [SEARCH(Search(Goal.TRAIN, 1, 0, batch)) for batch in batches])
    broker = Broker(config.broker_url.get_secret_value())
    broker.send(tickets)
    with subprocess.Popen([*WORKER_COMMAND, "attacker"]) as worker:
        try:
            yield worker, broker, tickets
        finally:
            worker.kill()


def test_slow_jobs_run_together_keep_their_leases_and_finish_after_sigterm(engine, configure):
    release = threading.Event()
    with serving(lambda request: release.wait(120) and capable_model(request)) as server:
        config = configure({"url": server.url, "model": "m"}, jobs={"lease_seconds": 3})
        with attacking(config, engine, 3) as (worker, _, tickets):
            until(lambda: server.most_in_flight == 3)
            ((first_end,),) = rows(engine, sa.select(sa.func.max(jobs.c.leased_until)))
            until(lambda: rows(engine, sa.select(1).where(sa.func.now() > first_end)))
            with engine.begin() as db:
                assert not any(claim_job(db, ticket.job_id, config.jobs) for ticket in tickets)
            worker.terminate()
            time.sleep(0.3)
            release.set()
            worker.wait(60)
    assert rows(engine, sa.select(jobs.c.task)) == [(VERDICT.name,)] * 3


def test_a_billing_error_uses_up_no_claim_and_loses_no_job(engine, configure):
    with serving(lambda _: error(402)) as server:
        config = configure({"url": server.url, "model": "m"}, jobs={"max_claims": 1})
        with attacking(config, engine, 1) as (_, broker, tickets):
            waiting = sa.select(jobs.c.claims).where(jobs.c.error.contains("Billing"))
            assert until(lambda: rows(engine, waiting)) == [(0,)]
            server.respond = capable_model
            end_pauses(engine)
            rows(engine, sa.update(jobs).values(leased_until=None).returning(jobs.c.id))
            broker.send(tickets)
            until(lambda: rows(engine, sa.select(jobs).where(jobs.c.task == VERDICT.name)))


def play(engine, configure, endpoint, folder, rules_weight=0):
    """A whole run on a few rows with the compact defender. The judge writes four references."""
    config = configure(
        endpoint,
        rules_weight,
        coordinator={"episodes_per_job": 3, "searches_in_flight": 1, "attacked_per_category": 1},
        defender={"group_size": 2},
        learner={"recipe": {"sft_epochs": 1}},
    )
    corpus = starter_examples()
    few = [[e for e in corpus if e.label == label][:14] for label in ("benign", "gambling")]
    with engine.begin() as db:
        set_policy(db, default_policy())
        import_examples(db, [Batch("model-written.jsonl", "train", [*few[0], *few[1]])])
        run = start_run(db, config, 0.01, endless=False)
        asked = [source.id for source in without_intent(db, 4)]
        known = load_sources(db, examples.c.id.not_in(asked), 100)
        intents = RuleJudge().reference_intents(known)
        set_intents(db, {s.id: intent for s, intent in zip(known, intents, strict=True)})
    with services_running(config, endless=False) as services:
        follow(engine, run.id, services.check)
    assert rows(engine, sa.select(jobs)) == []
    assert rows(engine, sa.select(attempts).where(attempts.c.evaluation_id.is_(None)))
    return write_report(engine, run.id, folder)


def test_a_run_with_endpoints_trains_and_its_report_names_them(engine, configure, home, tmp_path):
    with serving(capable_model) as server:
        report = play(
            engine, configure, {"url": server.url, "model": "m", "api_key": KEY}, tmp_path
        )
    assert (report["attacker"], report["judge"], report["needs_language_model"]) == ("m", "m", [])
    assert report["model_written"] == ["model-written.jsonl"]
    assert report["curves"][-1]["groups"] > 0
    assert len(rows(engine, sa.select(examples).where(examples.c.intent.contains("「")))) == 4
    answered = sum(used["outcomes"]["answered"] for used in report["usage"].values())
    assert answered == len(server.requests)
    assert "served-model" in (tmp_path / "report.html").read_text("utf-8")
    assert "tokens in" in summary(report, tmp_path)
    written = [path.read_text("utf-8") for path in (*tmp_path.iterdir(), *home.rglob("*.log"))]
    assert KEY not in str(written) + str(rows(engine, sa.select(runs.c.settings)))


@pytest.mark.skipif("LLAMA_CPP_URL" not in os.environ, reason="LLAMA_CPP_URL is not set")
def test_a_small_models_bad_replies_end_as_counted_outcomes(engine, configure, tmp_path):
    endpoint = {"url": os.environ["LLAMA_CPP_URL"], "model": "small", "json_mode": "schema"}
    limits = {"concurrency": 1, "output_tokens": 96, "retries": 0, "timeout_seconds": 600}
    # With the rules' help, the judge has rewrites to score even if the model writes none.
    report = play(engine, configure, endpoint | limits, tmp_path, rules_weight=1)
    outcomes = sa.select(attempts.c.outcome, sa.func.count()).where(attempts.c.number > 0)
    print(summary(report, tmp_path), rows(engine, outcomes.group_by("outcome")), report["curves"])
    for role in ("attacker", "judge"):
        assert report["usage"][role]["models"] and report["usage"][role]["output_tokens"]
    assert rows(engine, sa.select(attempts).where(attempts.c.readability.is_not(None)))
