from concurrent.futures import ThreadPoolExecutor

from common.store.arms import arm_counts, credit_arms, decay_arms

A, B, AB, AC = ("A",), ("B",), ("A", "B"), ("A", "C")


def test_replicas_that_credit_at_once_lose_no_count(engine):
    def credit(turn):
        credits = [(A, (1, 0)), (AB, (0.5, 1))]
        with engine.begin() as db:
            credit_arms(db, "shared", dict(credits[:: 1 if turn % 2 else -1]))

    with ThreadPoolExecutor(4) as replicas:
        list(replicas.map(credit, range(40)))
    with engine.connect() as db:
        assert arm_counts(db, "shared") == {A: (40, 0), AB: (20, 40)}
        assert arm_counts(db, "other") == {}


def test_decay_shrinks_one_scope_and_drops_only_its_weakest_combinations(engine):
    counts = {B: (0, 8), AB: (1, 0), AC: (20, 20)}
    with engine.begin() as db:
        for scope in ("decayed", "other"):
            credit_arms(db, scope, counts)
        decay_arms(db, "decayed", 0.5, max_combinations=1)
        assert arm_counts(db, "decayed") == {B: (0, 4), AC: (10, 10)}
        assert arm_counts(db, "other") == counts
