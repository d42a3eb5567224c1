import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import sqlalchemy as sa

from common.settings.review import ReviewConfig
from common.store.forgotten import remember_erasure, text_digest
from common.store.reviews import (
    answer_review,
    claim_review,
    prune_reviews,
    queue_counts,
    reopen_review,
    restore_skipped,
    skip_review,
)
from common.store.tables import reviews
from tests.reviewing import keep, sighting

CONFIG = ReviewConfig()


def do(engine, function, *arguments):
    with engine.begin() as db:
        return function(db, *arguments)


def claim(engine, reviewer):
    return do(engine, claim_review, reviewer, CONFIG)


def work_through(engine, reviewer):
    texts = []
    while review := claim(engine, reviewer):
        assert do(engine, answer_review, review.id, reviewer, "benign")
        texts.append(review.text)
    return texts


def stored(engine):
    with engine.connect() as db:
        return {row.text: row.seen for row in db.execute(sa.select(reviews))}


def turn_back(engine, column, **span):
    with engine.begin() as db:
        db.execute(sa.update(reviews).values({column: reviews.c[column] - timedelta(**span)}))


def test_doubt_and_frequency_both_bring_a_text_forward(engine):
    passing = replace(sighting("下注").verdict, label="benign", action="pass")
    keep(
        engine,
        sighting("sure", 0.99),
        sighting("doubted", 0.4),
        sighting("disputed", 0.99, candidate=passing),
        sighting("doubted often", 0.4, times=20),
        sighting("sure often", 0.99, times=20),
    )
    expected = ["doubted often", "disputed", "doubted", "sure often", "sure"]
    assert work_through(engine, "a") == expected


def test_repeats_are_folded_and_an_answered_text_does_not_come_back(engine):
    keep(engine, sighting("快 下注"), sighting("快  下注", times=2))
    assert work_through(engine, "a") == ["快 下注"]
    keep(engine, sighting("快 下注"))
    assert stored(engine) == {"快 下注": 4} and claim(engine, "a") is None


def test_evidence_still_points_at_its_text_once_nuls_are_gone(engine):
    keep(engine, sighting("\0快\0下注"))
    review = claim(engine, "a")
    [span] = review.verdict.evidence
    assert review.text[span.start : span.end] == span.text == "下注"


def test_a_forgotten_text_is_kept_neither_as_text_nor_as_context(engine):
    do(engine, remember_erasure, [text_digest("忘了我")])
    keep(engine, sighting("忘了我"), sighting("下注", context="忘了我"), sighting("留下"))
    assert stored(engine) == {"留下": 1}


def test_reviewers_at_once_never_get_the_same_text_while_replicas_write(engine):
    texts = [f"text {number}" for number in range(60)]
    keep(engine, *map(sighting, texts))
    start = threading.Barrier(8)

    def review(name):
        start.wait()
        return work_through(engine, name)

    def replica(order):
        start.wait()
        for _ in range(5):
            keep(engine, *map(sighting, texts[::order]))

    with ThreadPoolExecutor(8) as pool:
        writing = pool.map(replica, (1, -1))
        shares = list(pool.map(review, "abcdef"))
        list(writing)
    # A reviewer passes over the rows that a replica is writing.
    shares.append(work_through(engine, "a"))
    assert Counter(text for share in shares for text in share) == Counter(texts)
    assert set(stored(engine).values()) == {11}


def test_a_claim_that_is_not_yet_committed_already_counts(engine):
    keep(engine, sighting("one"), sighting("two"))
    with engine.begin() as first, engine.begin() as second, engine.begin() as third:
        claims = [claim_review(db, str(id(db)), CONFIG) for db in (first, second, third)]
    assert [review and review.text for review in claims] in (
        ["one", "two", None],
        ["two", "one", None],
    )


def test_a_reviewers_tabs_share_one_claim(engine):
    keep(engine, *(sighting(f"text {number}") for number in range(6)))
    with ThreadPoolExecutor(6) as pool:
        assert len({review.id for review in pool.map(claim, [engine] * 6, "aaaaaa")}) == 1


def test_a_lapsed_claim_passes_to_another_whose_answer_alone_counts(engine):
    keep(engine, sighting("one"))
    review = claim(engine, "a")
    assert claim(engine, "b") is None
    assert do(engine, queue_counts, "b", CONFIG).with_others == 1
    turn_back(engine, "claimed_until", minutes=11)
    assert claim(engine, "b").id == review.id and claim(engine, "a") is None
    assert do(engine, answer_review, review.id, "a", "abuse") is None
    assert do(engine, answer_review, review.id, "b", "benign").answer == "benign"
    assert do(engine, answer_review, review.id, "b", "abuse") is None


def test_a_skipped_text_is_left_to_others_until_it_is_asked_for_again(engine):
    keep(engine, sighting("one"))
    for name in "ab":
        do(engine, skip_review, claim(engine, name).id, name)
        assert claim(engine, name) is None
    do(engine, restore_skipped, "a")
    assert claim(engine, "b") is None and claim(engine, "a").text == "one"


def test_only_its_giver_takes_an_answer_back_and_gives_up_the_next_text(engine):
    keep(engine, sighting("first", times=9), sighting("second"))
    first = claim(engine, "a")
    do(engine, answer_review, first.id, "a", "abuse")
    assert claim(engine, "a").text == "second"
    assert do(engine, reopen_review, first.id, "b", CONFIG) is None
    assert do(engine, reopen_review, first.id, "a", CONFIG).answer == "abuse"
    assert (claim(engine, "b").text, claim(engine, "a").text) == ("second", "first")


def test_an_old_text_goes_however_often_it_comes_again(engine):
    keep(engine, sighting("answered", times=9), sighting("old"))
    do(engine, answer_review, claim(engine, "a").id, "a", "benign")
    turn_back(engine, "created_at", days=8)
    keep(engine, sighting("old"))
    assert claim(engine, "a") is None
    keep(engine, sighting("new"))
    assert do(engine, prune_reviews, CONFIG) == 2 and stored(engine) == {"new": 1}


def test_past_the_cap_the_least_useful_unclaimed_texts_and_the_oldest_answers_go(engine):
    for text in ("answer 1", "answer 2", "answer 3"):
        keep(engine, sighting(text))
        work_through(engine, "a")
    keep(engine, sighting("claimed", 0.99))
    claim(engine, "a")
    keep(engine, sighting("useful", times=5), sighting("less so"))
    do(engine, prune_reviews, ReviewConfig(max_texts=2))
    assert set(stored(engine)) == {"answer 2", "answer 3", "claimed", "useful"}
