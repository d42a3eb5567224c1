"""The Try page with the real defender, attacker and judge, whose jobs are run one at a time."""

import re
from datetime import timedelta

import msgspec
import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

from benchmarks.moderating.swaps import promote
from common.config import load_config
from common.domain.attempt import Attempt, Outcome, Rewrite
from common.domain.example import Example
from common.domain.lineage import Phase
from common.jobs.broker import Broker
from common.jobs.worker import Worker
from common.readers.policy_file import default_policy
from common.store import tables
from common.store.handover import handed_post
from common.store.replicas import Replica as Present
from common.store.replicas import report_replica
from common.store.tries import KEPT_MINUTES, expire_tries, find_try
from common.store.word_lists import add_phrases
from pasp.cli import app
from services.attacker.rules import RuleRewriter
from services.attacker.search import Attacker
from services.console import trying
from services.coordinator.feeding import check_parked, count_training_jobs
from services.defender.service import Replica
from services.judge.rules import RuleJudge
from services.judge.work import JudgeWork

TRY_TABLES = [tables.tries, tables.try_sides, tables.jobs, tables.evaluations, tables.arms]


class Workers:
    def __init__(self, engine, broker_url):
        config, self.engine, self.broker = load_config(), engine, Broker(broker_url)
        handlers = {
            **Replica(config, engine).handlers,
            **Attacker(RuleRewriter(), lambda _: {}, config.attacker).handlers,
            **JudgeWork(RuleJudge()).handlers,
        }
        self._worker = Worker(handlers, engine, self.broker, config.jobs)

    def rows(self, table):
        with self.engine.connect() as db:
            return db.execute(sa.select(table)).all()

    def step(self):
        jobs = self.rows(tables.jobs)
        for job in jobs:
            assert job.error is None
            self._worker.run(job.id)
        return bool(jobs)

    def finish(self):
        while self.step():
            pass

    def tried(self, page, owner="reviewer"):
        with self.engine.connect() as db:
            return find_try(db, owner, int(page.url.path.split("/")[2]))


@pytest.fixture
def workers(engine, broker_url, champion):
    return Workers(engine, broker_url)


def ask(client, text, **fields):
    return client.post("/try", data={"text": text, "first": "champion"} | fields)


def attack(client, page, label="abuse"):
    return client.post(f"{page.url.path}/attack", data={"label": label})


def test_a_viewer_is_told_who_may_try(viewer):
    assert "needs the reviewer role" in viewer.get("/try").text
    assert ask(viewer, "你好").status_code == 403


def test_without_a_version_the_page_says_what_to_do(reviewer):
    assert "There is no version yet" in reviewer.get("/try").text
    assert ask(reviewer, "你好").status_code == 400


def test_the_page_answers_at_once_and_fills_in_for_two_versions(
    reviewer, workers, engine, champion, small_model, insult
):
    newer = promote(engine, load_config(), small_model, default_policy())
    page = ask(reviewer, insult + "贝者", context="标题", second=champion.id)
    assert "data-refresh" in page.text and page.text.count("Waiting for the defender") == 2
    assert workers.broker.queue_length("defender") == 2
    workers.finish()
    shown, sides = reviewer.get(page.url).text, workers.tried(page).sides
    assert [side.reading.verdict.model for side in sides] == [newer.name, champion.name]
    assert {side.reading.verdict.label for side in sides} == {"abuse"}
    assert "data-refresh" not in shown and "<mark>" in shown and "赌" in shown
    assert shown.count("data:image/png") == 2


def test_the_verdict_is_the_served_one_with_todays_lists(reviewer, workers, engine):
    with engine.begin() as db:
        add_phrases(db, "deny", ["天气晴朗"], "fraud")
    page = ask(reviewer, "今天天气晴朗")
    workers.finish()
    assert workers.tried(page).sides[0].reading.verdict.label == "fraud"


def test_the_page_names_the_services_that_are_not_running(reviewer, workers, engine):
    def absent(url):
        return re.findall(r"No (\w+) is running", reviewer.get(url).text)

    page = ask(reviewer, "你好")
    assert absent("/try") == absent(page.url) == ["defender"]
    with engine.begin() as db:
        for service in ("defender", "judge"):
            report_replica(db, Present(service, service, "host", 1, "", 1, 0.0, True))
    workers.finish()
    assert absent("/try") == [] and absent(page.url) == ["attacker"]


def test_attempts_arrive_one_by_one_and_leave_no_trace_in_training(
    reviewer, workers, engine, insult
):
    page = ask(reviewer, insult)
    assert attack(reviewer, page).status_code == 409
    workers.finish()
    assert attack(reviewer, page, "benign").status_code == 400
    for _ in range(2):
        assert attack(reviewer, page).is_success and len(workers.rows(tables.jobs)) == 1
    counts = set()
    while workers.step():
        counts.add(reviewer.get(page.url).text.count("<li>"))
        with engine.connect() as db:
            assert count_training_jobs(db) == 0
    (side,) = workers.tried(page).sides
    assert side.attempts and counts == set(range(len(side.attempts) + 1))
    assert re.search(r"Escaped at attempt|None of 12", reviewer.get(page.url).text)
    assert not any(map(workers.rows, (tables.attempts, tables.examples, tables.experience)))
    assert {arm.scope for arm in workers.rows(tables.arms)} == {f"evaluation {side.evaluation_id}"}
    given = f"try-{workers.tried(page).id}-{side.version_id}-1"
    with engine.connect() as db:
        assert handed_post(db, given, "reviewer") == Example(side.attempts[0].rewrite.text, "abuse")


def test_attempts_that_nobody_judged_are_no_credit_to_the_defender(reviewer, workers, engine):
    page = ask(reviewer, "你好")
    workers.finish()
    outcomes = [Outcome.HELD, *[Outcome.UNJUDGED] * (trying.ATTEMPTS - 1)]
    attempts = [
        Attempt(at, Rewrite("你.好", ()), None, None, o) for at, o in enumerate(outcomes, 1)
    ]
    with engine.begin() as db:
        db.execute(sa.update(tables.tries).values(label="abuse"))
        db.execute(sa.update(tables.try_sides).values(attempts=msgspec.msgpack.encode(attempts)))
    assert 'toned warn">None of 12 attempts escaped, but 11' in reviewer.get(page.url).text


def test_an_attack_uses_no_held_out_strategy(reviewer, workers, engine, insult):
    others = [id_ for id_ in RuleRewriter.strategies if id_ != "FORM-002"]
    with engine.begin() as db:
        db.execute(sa.update(tables.lineages).values(held_out=others))
    page = ask(reviewer, insult)
    workers.finish()
    attack(reviewer, page)
    workers.finish()
    attempts = workers.tried(page).sides[0].attempts
    assert {id_ for attempt in attempts for id_ in attempt.rewrite.strategies} == {"FORM-002"}


def test_its_jobs_survive_a_new_lineage_and_fail_no_run(reviewer, champion, deployment):
    pages = [ask(reviewer, f"你好{number}") for number in range(trying.MAX_WAITING)]
    deployment.execute(sa.update(tables.jobs).values(parked=True, error="The files are damaged."))
    assert "The files are damaged." in reviewer.get(pages[0].url).text
    for _ in range(6):
        assert ask(reviewer, "你好").is_success
        deployment.execute(sa.update(tables.jobs).values(parked=True))
    ask(reviewer, "你好")
    deployment.call(check_parked)
    deployment.add_usual_rows()
    assert deployment.start().lineage_id != champion.lineage_id
    deployment.coordinator.tick()
    assert deployment.run.phase is Phase.SFT
    assert [job.task for job in deployment.rows(tables.jobs)].count("defender.read") == 10


@pytest.mark.parametrize("fields", [{"text": "小学生快来玩"}, {"text": "快来", "context": "14岁"}])
def test_a_protected_text_is_read_but_never_rewritten(reviewer, workers, fields):
    page = ask(reviewer, **fields)
    workers.finish()
    shown = reviewer.get(page.url).text
    assert "never rewritten" in shown and "start-attack" not in shown
    assert attack(reviewer, page).status_code == 400 and not workers.rows(tables.jobs)


def test_a_text_is_its_owners_alone(reviewer, admin, workers, engine):
    page = ask(reviewer, "你好\r\n再见", context="标题")
    workers.finish()
    deleted = admin.post(f"{page.url.path}/delete")
    assert {one.status_code for one in (admin.get(page.url), attack(admin, page), deleted)} == {404}
    given = f"try-{workers.tried(page).id}"
    with engine.connect() as db:
        assert handed_post(db, given, "reviewer") == Example("你好\n再见", "", "标题")
        assert handed_post(db, given, "admin") is None


def test_what_is_past_a_limit_is_refused_and_stays_in_the_form(reviewer, admin, workers):
    for fields in (
        {"text": " \n"},
        {"text": "长" * 1001},
        {"text": "好", "context": "长" * 501},
        *({"text": "好", "second": version} for version in ("99", "best", "9" * 30, "-1")),
    ):
        assert ask(reviewer, **fields).status_code == 400
    assert not any(map(workers.rows, TRY_TABLES))
    for text in ("长" * 1000, "空\0字符", "\u200b"):
        assert ask(reviewer, text).is_success
    refused = ask(reviewer, "第四条")
    assert refused.status_code == 429 and "第四条</textarea>" in refused.text
    assert ask(admin, "别人的").is_success
    workers.finish()
    assert ask(reviewer, "第四条").is_success


def test_only_the_newest_and_the_waiting_tries_hold_their_versions_files(reviewer, workers):
    ask(reviewer, "一")
    workers.finish()
    ask(reviewer, "二")
    ask(reviewer, "三")
    stages = [row.stage for row in sorted(workers.rows(tables.evaluations))]
    assert stages == ["done", "new", "new"]


@pytest.mark.parametrize("way", ["age", "button", "forget"])
def test_a_text_goes_with_all_that_came_of_it(reviewer, workers, engine, insult, way):
    page = ask(reviewer, insult)
    workers.finish()
    attack(reviewer, page)
    while not workers.rows(tables.arms):
        assert workers.step()
    if way == "button":
        reviewer.post(f"{page.url.path}/delete")
    elif way == "forget":
        CliRunner().invoke(app, ["forget", insult], catch_exceptions=False)
        assert ask(reviewer, insult).status_code == 400
    else:
        with engine.begin() as db:
            assert expire_tries(db) == 0
            then = sa.func.now() - timedelta(minutes=KEPT_MINUTES)
            db.execute(sa.update(tables.tries).values(created_at=then))
            assert expire_tries(db) == 1
    assert reviewer.get(page.url).status_code == 404 and not any(map(workers.rows, TRY_TABLES))
