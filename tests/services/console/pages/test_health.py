import re

import sqlalchemy as sa

from common.domain.decision import Ruling
from common.store.runs import pause_play
from common.store.tables import attempts, examples
from common.store.usage import add_usage
from services.console import recent_attacks as recent
from tests.services.console.gates import gate


def add_attempts(db, *rows):
    """Each row is an episode of one attempt on a fraud: strategies, outcome, evaluation."""
    source = {"digest": b"1", "text": "返利", "context": "", "label": "fraud", "dataset": "d"}
    adding = sa.insert(examples).values(**source, origin="train", role="train")
    shared = {"source_id": db.scalar(adding.returning(examples.c.id)), "lineage_id": 1, "text": ""}
    names = "strategies", "outcome", "evaluation_id"
    own = [dict(zip(names, row, strict=True), episode_id=at) for at, row in enumerate(rows)]
    db.execute(sa.insert(attempts).values(number=1, **shared), own)


def test_only_recent_answered_attacks_of_training_count_toward_a_strategy(engine, monkeypatch):
    monkeypatch.setattr(recent, "RECENT_ATTEMPTS", 5)
    with engine.begin() as db:
        add_attempts(
            db,
            ("FORM-001", "escaped", None),  # too old
            ("FORM-001", "escaped", 7),
            ("FORM-001", "no_rewrite", None),
            ("FORM-001", "held", None),
            ("FORM-001", "invalid", None),
            ("CTX-001+FORM-001", "escaped", None),
        )
        found = recent.recent_attacks(db)
    assert found.by_category["FORM-001", "fraud"].win_rate == 1 / 3
    assert found.best_first == ["CTX-001", "FORM-001"]
    assert found.overall.rejection_rate == 1 / 2


def test_it_answers_both_questions_and_charts_the_gates(viewer, engine, champion):
    with engine.begin() as db:
        gate(db, champion, Ruling.PROMOTED)
        pause_play(db, "test")
        add_attempts(db, ("FORM-002", "escaped", None))
        add_usage(db, "judge", "answered", input_tokens=1200, output_tokens=34, cost=5.67)
    page = viewer.get("/").text
    for shown in (
        "Yes. Clearly fewer",
        "40.0%",
        "SFT 80.0%",
        "Self-play is paused",
        "1,234",
        "5.67",
    ):
        assert shown in page
    assert (
        page.count("<svg") == 2
        and not re.search("<style| style=", page)
        and page.count("<script") == 1
    )
    assert "插入分隔" in viewer.get("/language/zh").text
