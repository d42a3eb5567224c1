import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from common.domain.example import Example
from common.domain.policy import Category, Policy
from common.store import importing
from common.store.importing import Batch, import_examples
from common.store.policies import set_policy
from common.store.tables import examples, signatures

POST = "本店新到一批春季外套，颜色齐全，欢迎选购"


def distinct(count, label="benign"):
    pick = random.Random(label).choices
    return [
        Example("".join(map(chr, pick(range(0x4E30, 0x5200), k=20))), label) for _ in range(count)
    ]


def load(engine, rows, origin="train", **options):
    with engine.begin() as db:
        return import_examples(db, [Batch(f"{origin}.csv", origin, rows)], **options)


def column(engine, *names):
    with engine.connect() as db:
        return db.execute(sa.select(*examples.c[names]).order_by(examples.c.id)).all()


def test_importing_twice_changes_nothing(engine):
    rows = distinct(50)
    first = load(engine, rows + rows[:3])
    before = column(engine, "id", "role")
    second = load(engine, rows)
    assert (first.added, first.repeated, second.added, second.known) == (50, 3, 0, 50)
    assert column(engine, "id", "role") == before


def test_two_imports_at_once_store_each_row_once(engine):
    with ThreadPoolExecutor(2) as pool:
        reports = list(pool.map(lambda _: load(engine, distinct(200)), range(2)))
    assert sorted(report.added for report in reports) == [0, 200]


def test_an_import_is_part_of_the_callers_transaction(engine):
    with engine.connect() as db:
        import_examples(db, [Batch("a", "train", distinct(5))])
        db.rollback()
    assert column(engine, "id") == []


def test_rows_are_stored_clean_marked_and_without_intent(engine):
    report = load(engine, [Example("小学\0\t\\N\ud800", "other", "题\n目")])
    assert column(engine, "text", "context", "dataset", "protected", "intent") == [
        ("小学\t\\N\ufffd", "题\n目", "train.csv", True, None)
    ]
    assert report.protected == 1


def test_a_conflict_is_reported_without_its_text_and_can_be_resolved(engine):
    load(engine, [Example(POST, "benign")])
    notices = "\n".join(load(engine, [Example(POST, "spam")]).notices())
    assert column(engine, "role") == [("excluded",), ("excluded",)]
    assert "spam in text 1 of train.csv" in notices and "--relabel" in notices
    assert POST not in notices

    for relabelled in (1, 0):
        assert load(engine, [Example(POST, "spam")], relabel=True).relabelled == relabelled
        assert column(engine, "label", "role") == [("spam", "train")]


def test_a_later_train_row_takes_its_copy_out_of_evaluation(engine):
    load(engine, [Example(POST, "benign")], "eval")
    report = load(engine, [Example(POST, "benign")])
    assert column(engine, "origin", "role") == [("eval", "excluded"), ("train", "train")]
    assert any("kept out of evaluation" in line for line in report.notices())


def test_categories_too_small_to_measure_are_named(engine):
    with engine.begin() as db:
        set_policy(db, Policy("p", (Category("rare", "少"), Category("absent", "无"))))
    notice = load(engine, distinct(300) + distinct(30, "rare")).notices()[-1]
    assert "rare (3), absent (0)" in notice and "benign" not in notice


def test_too_few_benign_rows_for_a_threshold_are_named_until_there_are_enough(engine):
    rows = distinct(400)
    assert "Only 4 benign rows" in "".join(load(engine, rows[:30]).notices())
    assert "thresholds" not in "".join(load(engine, rows).notices())


def test_an_import_reads_only_the_stored_texts_that_resemble_its_own(engine, monkeypatch):
    load(engine, [*distinct(300), Example(POST, "benign")])
    planned = []

    def plan_roles(entries, *more):
        planned.extend(entry.example.text for entry in entries)
        return real(entries, *more)

    real = importing.plan_roles
    monkeypatch.setattr(importing, "plan_roles", plan_roles)
    assert load(engine, [Example(POST + "啦", "benign")], "eval").overlaps == 1
    assert planned == [POST, POST + "啦"]


@pytest.mark.parametrize(
    "spoiling",
    [sa.delete(signatures), sa.update(signatures).values(method=0, signature=bytes(256))],
    ids=["missing", "of another method"],
)
def test_signatures_are_made_again(engine, spoiling):
    load(engine, [*distinct(30), Example(POST, "benign")])
    with engine.begin() as db:
        db.execute(spoiling)
    assert load(engine, [Example(POST + "啦", "benign")], "eval").overlaps == 1


def test_held_out_rows_are_topped_up_by_the_count_of_all_stored_rows(engine):
    rows = distinct(1000)
    load(engine, rows[:900])
    assert load(engine, rows[900:]).totals["benign"]["test"] == 100
