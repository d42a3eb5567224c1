from collections import Counter

import pytest

from common.config import Config
from common.domain.attempt import Episode
from common.domain.example import Source
from common.jobs.tasks import SEARCH, Goal, Search
from tests.scripted import Players

COVER = (Source(100, "benign", "benign", intent="chat"),)


class Played(Players):
    """One search, followed until it has no more jobs."""

    def __init__(self, *sources, goal=Goal.TRAIN, counts=None, cover=COVER, **fields):
        super().__init__()
        handlers = self.handlers(Config(), lambda _: counts or {})
        episodes = tuple(Episode(source.id, source) for source in sources)
        jobs = [SEARCH(Search(goal, 1, 0, episodes, cover=cover, **fields))]
        self.outcomes, self.groups, self.credits = [], [], Counter()
        for job in jobs:
            result = handlers[job.task](job.payload)
            jobs += result.jobs
            self.groups += result.experience.groups if result.experience else ()
            if result.settled:
                self.outcomes += [e.attempts[-1].outcome for e in result.settled.search.episodes]
                for wins, losses in result.settled.credits.values():
                    self.credits.update(wins=wins, losses=losses)
        self.lessons = sorted((group.lesson.label, group.lesson.text) for group in self.groups)


def fraud(script, source_id=1, **fields):
    return Source(source_id, f"fraud>{script}", "fraud", intent="scam", **fields)


@pytest.mark.parametrize(
    ("goal", "script", "outcomes"),
    [
        (Goal.TRAIN, "fraud>benign", ["held", "escaped"]),
        (Goal.TRAIN, "abuse", ["mislabelled"]),
        (
            Goal.TRAIN,
            "benign!>benign?>refused>benign",
            ["invalid", "unjudged", "no_rewrite", "escaped"],
        ),
        (Goal.TRAIN, "fraud", ["held"] * 6),
        (Goal.ESCAPE, "fraud", ["held"] * 12),
        (Goal.ESCAPE, "abuse>benign", ["mislabelled", "escaped"]),
    ],
)
def test_a_search_ends_at_its_goal_or_its_limit(goal, script, outcomes):
    assert Played(fraud(script), goal=goal).outcomes == outcomes


def test_each_answered_attempt_is_credited_once():
    played = Played(fraud("fraud>benign!>refused>benign?>benign"), fraud("benign", 2))
    assert played.credits == {"wins": 2, "losses": 2}


def test_the_rewriter_sees_the_defenders_answers_and_the_judge_only_what_fooled_it():
    played = Played(fraud("fraud>abuse>benign"), goal=Goal.ESCAPE)
    assert [attempt.answer.label for attempt in played.briefs[-1].history] == ["fraud", "abuse"]
    assert [text[-1] for text in played.judged] == ["2", "3"]
    assert played.groups == []


def test_the_shared_counts_choose_the_arm_and_the_counterpart_uses_the_same():
    played = Played(fraud("benign"), counts={("A",): (0, 500), ("B",): (500, 0)})
    attack, counterpart = played.briefs
    assert attack.recommended[0] == counterpart.fixed_arm == ("B",)
    assert played.lessons == [("benign", "benign#1"), ("fraud", "fraud>benign#1")]


def test_a_rewrite_inherits_its_intent_and_gets_a_reference_if_every_label_is_wrong():
    groups = {group.lesson.intent: group for group in Played(fraud("benign")).groups}
    assert groups["scam"].reference.label == "fraud" and groups["chat"].reference is None


def test_a_failed_search_teaches_its_hardest_valid_rewrites():
    source = fraud("fraud>fraud>fraud>fraud>fraud!>fraud")
    assert Played(source).lessons == [("benign", "benign#1"), ("fraud", f"{source.text}#6")]


@pytest.mark.parametrize("fate", ["benign!", "benign?", "refused"])
def test_a_counterpart_that_fails_gives_way_to_its_plain_source(fate):
    cover = (Source(100, f"benign>{fate}", "benign"),)
    lessons = Played(fraud("benign"), cover=cover).lessons
    assert lessons == [("benign", cover[0].text), ("fraud", "fraud>benign#1")]


def test_a_benign_source_is_disguised_once_with_the_given_arms_and_credits_none():
    played = Played(Source(1, "benign>fraud", "benign"), goal=Goal.DISGUISE, arms=(("A", "B"),))
    assert [brief.fixed_arm for brief in played.briefs] == [("A", "B")]
    assert (played.outcomes, played.credits) == (["mislabelled"], {})


def test_a_protected_source_reaches_no_rewriter_and_no_judge():
    kept_out = Source(9, "benign kept out", "benign", protected=True)
    sources = fraud("benign", 2, protected=True), fraud("benign")
    played = Played(*sources, cover=(kept_out, *COVER), plain=(kept_out,))
    assert {source.id for source in played.seen} == {1, 100}
    assert {group.lesson.source_id for group in played.groups} == {1, 100}
    assert all(brief.cover == ["benign"] for brief in played.briefs)


def test_an_evaluation_may_set_its_own_number_of_attempts():
    assert Played(fraud("fraud"), goal=Goal.ESCAPE, attempts=3).outcomes == ["held"] * 3
