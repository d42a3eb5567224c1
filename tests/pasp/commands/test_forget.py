import json
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import timedelta

import pytest
import sqlalchemy as sa

from common.domain.example import Example, Source
from common.domain.lineage import Phase
from common.domain.verdict import Item
from common.errors import PaspError
from common.jobs.worker import Worker
from common.store import tables
from common.store.chat_answers import keep_answer
from common.store.fixes import approve_fix, submit_fix
from common.store.forgotten import ForgottenText, forgotten_among
from common.store.importing import Batch, import_examples
from common.store.tries import add_try
from pasp.starter import starter_examples
from pasp.upkeep import erasing
from pasp.upkeep.erasing import PADDING_STRATEGIES
from services.attacker.rewriter import Brief
from services.attacker.rules import RuleRewriter
from tests.upkeeping import contents, pasp, tables_holding

SECRET = "fraud>fraud>benign 请转账给张小乙"


def forget(*arguments):
    return json.loads(pasp("forget", *arguments, "--json"))


def imported(deployment, *texts, label="fraud", dataset="posts.csv", **options):
    batch = Batch(dataset, "train", [Example(text, label) for text in texts])
    return deployment.call(import_examples, [batch], **options)


def id_of(deployment, text):
    return next(row.id for row in deployment.rows(tables.examples) if row.text == text)


@pytest.fixture
def playing(deployment, configured):
    """It has attacked the secret, and has experience and jobs of it."""
    deployment.add_usual_rows()
    deployment.add("fraud", text=SECRET, dataset="secret.csv")
    deployment.begin_play()
    for _ in range(50):
        deployment.publish()
        deployment.coordinator.tick()
        deployment.work()
        deployment.coordinator.tick()
        if tables_holding(deployment.engine, SECRET) >= {"attempts", "experience", "jobs"}:
            return deployment
    raise AssertionError("the secret was never drawn")


def spread(deployment):
    """Puts the secret, or its id, in every other table that can hold it."""
    source = {"source_id": id_of(deployment, SECRET)}
    given = deployment.config.fixes, Example(SECRET, "abuse"), "ann", "cli"
    deployment.call(submit_fix, *given, approved=True)
    waiting = deployment.config.fixes, Example("回复", "fraud", SECRET), "app", "api"
    deployment.call(submit_fix, *waiting, approved=False)
    deployment.call(keep_answer, b"key", json.dumps({"intent": SECRET}), timedelta(days=1))
    deployment.call(add_try, "ann", Item(f"{SECRET}？"), [1])
    review = {"digest": b"1", "text": SECRET, "context": "", "doubt": 1, "seen": 1}
    mark = {"episode_id": 1, "number": 1, "judge": "rules", "reviewer": "ann"}
    for table, row in (
        (tables.reviews, review | {"verdict": {"intent": SECRET}}),
        (tables.doubts, source | {"predicted": "benign", "confidence": 1}),
        (tables.judge_marks, source | mark | {"accepted": True, "judged_rightly": True}),
    ):
        deployment.execute(sa.insert(table).values(row))


def test_no_table_holds_a_forgotten_text_and_the_run_goes_on(playing):
    spread(playing)
    holding = tables_holding(playing.engine, "张小乙")
    assert holding == {
        *("examples", "attempts", "experience", "jobs"),
        *("fixes", "reviews", "tries", "chat_answers"),
    }
    source_id = id_of(playing, SECRET)
    others = [row for row in playing.rows(tables.attempts) if row.source_id != source_id]
    result = forget(SECRET)
    assert tables_holding(playing.engine, "张小乙") == set()
    assert set(result["deleted"]) == holding | {"doubts", "judge_marks"}
    assert others and playing.rows(tables.attempts) == others
    assert playing.rows(tables.audit_log)[-1].action == "forget"
    playing.finish()
    assert tables_holding(playing.engine, "张小乙") == set()


def test_a_dry_run_says_the_same_and_changes_nothing(playing):
    spread(playing)
    before = contents(playing.engine)
    foreseen = forget(SECRET, "--dry-run")
    assert "nothing has changed" in pasp("forget", SECRET, "--dry-run")
    assert contents(playing.engine) == before
    assert foreseen == forget(SECRET) | {"dry_run": True}


def test_a_worker_with_the_text_in_hand_writes_nothing_back(playing):
    def forgetting_first(handle):
        def handled(payload):
            if SECRET in repr(payload):
                forget(SECRET)
                playing.call(keep_answer, b"late", SECRET, timedelta(days=1))
            return handle(payload)

        return handled

    handlers = playing.players.handlers(playing.config)
    wrapped = {task: forgetting_first(handle) for task, handle in handlers.items()}
    worker = Worker(wrapped, playing.engine, playing.broker, playing.config.jobs)
    for job in playing.rows(tables.jobs):
        worker.run(job.id)
    assert playing.rows(tables.forgotten) and not tables_holding(playing.engine, SECRET)


def test_a_job_that_is_being_added_is_waited_for_and_erased_too(playing):
    waiting = sa.text("SELECT count(*) FROM pg_locks WHERE NOT granted")
    with ThreadPoolExecutor(1) as thread:
        with playing.engine.begin() as db:
            db.execute(sa.insert(tables.jobs).values(task="a.b", payload=SECRET.encode()))
            forgetting = thread.submit(forget, SECRET)
            while not (forgetting.done() or db.scalar(waiting)):
                pass
        forgetting.result()
    assert not tables_holding(playing.engine, SECRET)


def test_an_evaluation_at_work_on_it_starts_again_and_measures_every_other_row(
    deployment, configured
):
    deployment.add_usual_rows()
    deployment.add("fraud", "test", text=SECRET)
    deployment.start()
    deployment.publish()
    while not any(job.task == "attacker.search" for job in deployment.rows(tables.jobs)):
        deployment.work()
        deployment.coordinator.tick()
    result = forget(SECRET)
    assert (result["restarted_evaluations"], result["versions"]) == ([1], [])
    deployment.go_to(Phase.PLAY)
    tested = sorted(row.id for row in deployment.rows(tables.examples) if row.role == "test")
    for number, count in ((0, 6), (1, 6), (2, 3)):
        own = [row.source_id for row in deployment.rows(tables.attempts) if row.number == number]
        assert len(own) == len(set(own) & set(tested)) == count
    assert not tables_holding(deployment.engine, SECRET)


def test_the_padding_strategies_are_those_that_borrow_from_benign_rows():
    rewriter, borrowed = RuleRewriter(), "窗外的桂花开得正好"
    posts = [row for row in starter_examples() if row.label == "fraud"][:20]
    briefs = [
        Brief(Source(at, post.text, post.label), ((strategy,),), at, cover=[borrowed])
        for strategy in rewriter.strategies
        for at, post in enumerate(posts)
    ]
    padded = [own for own in rewriter.rewrite(briefs) if own and borrowed in own.text]
    assert {own.strategies for own in padded} == {(name,) for name in PADDING_STRATEGIES}


@pytest.mark.parametrize("relabelled", [False, True])
def test_a_benign_text_goes_from_the_rewrites_that_it_padded(playing, relabelled):
    cover = "窗外的桂花开得正好"
    imported(playing, cover, label="benign")
    if relabelled:
        imported(playing, cover, relabel=True)
    first = tables.attempts.c.number == 1
    padding = {"text": f"{cover}。请转账", "strategies": "FORM-001+NOISE-003", "intent": cover}
    playing.execute(sa.update(tables.attempts).where(first).values(padding))
    before = playing.rows(tables.attempts)
    assert forget(cover)["blanked_attempts"] == sum(row.number == 1 for row in before)
    assert not tables_holding(playing.engine, cover)
    after = playing.rows(tables.attempts)
    assert sorted(row.outcome for row in after) == sorted(row.outcome for row in before)
    assert all(row.text for row in after if row.number > 1)


def test_a_relabelled_text_loses_its_earlier_attempts_and_names_its_earlier_versions(playing):
    imported(playing, SECRET, label="abuse", relabel=True)
    result = forget(SECRET)
    assert not tables_holding(playing.engine, SECRET)
    assert len(result["versions"]) == len(playing.rows(tables.versions))


def test_only_versions_trained_since_it_came_are_listed(playing):
    playing.add("fraud", text="fraud 后来的帖子")
    later = [playing.publish().id for _ in range(2)]
    result = forget("fraud 后来的帖子")
    assert [version["id"] for version in result["versions"]] == later
    assert not result["champion_learnt"]
    said = pasp("forget", SECRET)
    assert f"learnt from them: 1-{later[-1]}." in said and "The champion is one" in said
    assert "Out of reach" in said and SECRET not in said


def test_it_comes_back_by_no_door_until_it_is_allowed_again(deployment, configured):
    assert forget("请转账给 Ann")["unknown_texts"] == 1
    copies = ["请转账给Ann", " 请转账给\u200bａｎｎ\n", "'请转账给 Ann"]
    report = imported(deployment, *copies, "别的帖子")
    assert (report.added, report.forgotten) == (1, 3)
    starter = Batch("starter", "starter", [Example(copies[0], "fraud")])
    assert deployment.call(import_examples, [starter]).added == 0
    feedback = deployment.config.fixes, Example("回复", "fraud", copies[1]), "app", "api"
    with pytest.raises(ForgottenText):
        deployment.call(submit_fix, *feedback, approved=False)
    assert forget(copies[0], "--allow-again") == {"allowed": 1}
    assert not deployment.call(forgotten_among, copies)


def test_texts_are_chosen_by_id_file_or_dataset_and_longer_ones_are_named(
    deployment, configured, tmp_path
):
    imported(deployment, "甲的帖子", "乙的帖子", "有人引用了甲的帖子")
    imported(deployment, "丙的帖子", "丁的帖子", dataset="old.csv")
    (tmp_path / "gone.csv").write_text("文本\n乙的帖子\n", "gb18030")
    quoting = id_of(deployment, "有人引用了甲的帖子")
    assert forget("--id", id_of(deployment, "甲的帖子"))["quoting"] == {"examples": [quoting]}
    assert forget("--file", tmp_path / "gone.csv", "--dataset", "old.csv")["texts"] == 3
    assert [row.id for row in deployment.rows(tables.examples)] == [quoting]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no text to forget"),
        ([" \n"], "no text to forget"),
        (["甲的帖子", "--id", 99], "No stored row has the id 99"),
        (["甲的帖子", "--dataset", "typo.csv"], r"There are: posts\.csv"),
        (["--allow-again", "--id", 1], "needs a TEXT"),
    ],
)
def test_a_bad_request_erases_nothing(deployment, configured, arguments, message):
    imported(deployment, "甲的帖子")
    before = contents(deployment.engine)
    with pytest.raises(PaspError, match=message):
        forget(*arguments)
    assert contents(deployment.engine) == before


def test_retraining_replaces_the_champion_with_one_that_never_met_the_text(deployment, configured):
    with pytest.raises(PaspError, match="Nothing has been trained"):
        pasp("retrain")
    deployment.add_usual_rows()
    deployment.add("fraud", text=SECRET)
    deployment.begin_play(endless=True)
    old = deployment.champion
    assert "`pasp retrain`" in pasp("forget", SECRET)
    deployment.coordinator.tick()
    assert pasp("retrain") == pasp("retrain")
    assert not deployment.rows(tables.jobs) and len(deployment.rows(tables.lineages)) == 2
    assert [row.action for row in deployment.rows(tables.audit_log)] == ["forget", "retrain"]

    deployment.begin_play(endless=True)
    assert deployment.run.lineage_id != old.lineage_id
    deployment.finish(blind=True)
    assert deployment.champion.id == old.id
    deployment.begin_play(endless=True)
    assert deployment.finish().id == deployment.champion.id


def test_feedback_that_is_approved_during_its_erasure_leaves_no_copy(
    deployment, configured, monkeypatch
):
    given = deployment.config.fixes, Example(SECRET, "fraud"), "app", "api"
    fix, approvals = deployment.call(submit_fix, *given, approved=False), []

    def find_then_approve(db, request, find=erasing.find_copies):
        found = find(db, request)
        approvals.append(threads.submit(deployment.call, approve_fix, fix.id, "ann"))
        wait(approvals, timeout=0.5)
        return found

    monkeypatch.setattr(erasing, "find_copies", find_then_approve)
    with ThreadPoolExecutor() as threads:
        forget(SECRET)
    assert not tables_holding(deployment.engine, SECRET)
    assert "There is no fix" in str(approvals[0].exception())


def test_searches_stay_full_after_most_rows_are_erased(deployment, configured):
    deployment.add("fraud", count=100, dataset="old.csv")
    deployment.add_usual_rows()
    deployment.begin_play()
    deployment.coordinator.tick()
    forget("--dataset", "old.csv")
    for _ in range(4):
        deployment.coordinator.tick()
        searches = [json.loads(job.payload) for job in deployment.rows(tables.jobs)]
        assert [len(search["episodes"]) for search in searches] == [2, 2]
        deployment.execute(sa.delete(tables.jobs))
