from collections import Counter

from common.domain.example import Source
from common.domain.fix import FixState, Note
from common.store import tables
from services.coordinator.look_alikes import look_alikes
from tests.fixing import BLOCKED, MISSED, Fixing


def played(fixing, versions=6):
    lessons = []
    for _ in range(versions):
        fixing.step(2)
        lessons += fixing.lessons()
        fixing.loop.execute(tables.experience.delete())
    return lessons


def test_look_alikes_share_the_wording_but_neither_the_verdict_nor_the_whole_post():
    post = Source(0, "周末牌局缺人，赢了当场结账", "gambling")
    rows = [
        Source(1, "这家店结账很快", "benign"),
        Source(2, "周末球局缺人，想来的说一声", "benign"),
        Source(3, "周末牌局缺人，速来", "gambling"),
        Source(4, "周末牌局缺人，赢了当场结账！", "benign"),
        Source(5, "天气真好", "benign"),
    ]
    assert look_alikes([post], rows) == {0: [2, 1]}


def test_both_kinds_of_post_are_trained_as_written_and_disguised_in_an_even_mix(deployment):
    fixing = Fixing(deployment)
    fixes = fixing.give(), fixing.give(BLOCKED, "benign")
    lessons = played(fixing)
    for fix in fixes:
        own = [lesson for lesson in lessons if lesson.source_id == fix.source_id]
        assert {(lesson.label, lesson.rewritten) for lesson in own} == {
            (fix.label, False),
            (fix.label, True),
        }
    labels = Counter(lesson.label for lesson in lessons)
    assert labels["benign"] == labels["fraud"]


def test_every_variant_of_a_post_has_a_seed_of_its_own(deployment):
    fixing = Fixing(deployment)
    fix = fixing.give()
    played(fixing)
    seeds = [brief.seed for brief in fixing.players.briefs if brief.source.id == fix.source_id]
    assert len(set(seeds)) == len(seeds) > 10


def test_a_shipped_fix_stays_in_the_mix(deployment):
    fixing = Fixing(deployment, fixes={"shipped_share": 0.5})
    fix = fixing.ship(fixing.give(), {MISSED: "fraud"})
    fixing.publish({MISSED: "fraud"})
    assert any(lesson.source_id == fix.source_id for lesson in played(fixing))


def test_a_protected_post_is_trained_as_written_and_reaches_no_rewriter_or_judge(deployment):
    fixing, aligned = Fixing(deployment), []
    fixing.players.align = lambda pairs: aligned.extend(pairs) or [1.0] * len(pairs)
    fix = fixing.give(words="学生兼职")
    own = [lesson for lesson in played(fixing, 2) if lesson.source_id == fix.source_id]
    assert {lesson.text for lesson in own} == {fix.text}
    fixing.publish({MISSED: "fraud"})
    shipped = fixing.until(fix, FixState.SHIPPED)
    assert (shipped.notes, shipped.after.variants.total) == ((Note.PROTECTED,), 0)
    assert all(source.id != fix.source_id for source in fixing.players.seen)
    assert aligned and all(reference for reference, _ in aligned)
