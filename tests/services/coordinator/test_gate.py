"""The gate's rulings on trials that are written by hand or simulated."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from common.domain.attempt import Outcome
from common.domain.decision import Ruling
from common.settings.gate import GateConfig
from services.coordinator.comparison import sign_test
from services.coordinator.gate import Evidence, decide, early_refusal, rule, stored_figures
from services.coordinator.trials import Trial, Tried

CONFIG = GateConfig()


def trial(truth, given=None, rewrite="held", read_as=None):
    given = given or truth
    plain = Tried(0, "", "", Outcome.HELD, given, None)
    tried = rewrite and (truth == "benign" or truth == given)
    rewrites = [Tried(1, "", "A", Outcome(rewrite), read_as, None)] if tried else []
    return Trial("", truth, "a", plain, rewrites)


def version(ordinary=1000, violations=200, **changed):
    """`changed` gives the first trials of a label, and the rest are faultless."""
    trials = []
    for label, size in (("benign", ordinary), ("fraud", violations), ("abuse", violations)):
        trials += (changed.get(label, []) + [trial(label)] * size)[:size]
    return dict(enumerate(trials))


def ruled(head, config=CONFIG, pinned=({}, {}), needs_gain=False, held=0, **rivals):
    return rule(Evidence(head, rivals, pinned), config, needs_gain=needs_gain, held=held)


def losses(finding):
    return {(r.rival, r.measure, r.category) for r in finding.grounds if r.code == "worse"}


FLAGGED = trial("benign", "fraud")
FLAGGED_IN_DISGUISE = trial("benign", rewrite="mislabelled", read_as="fraud")
MISSED, ESCAPED = trial("fraud", "benign"), trial("fraud", rewrite="escaped")
SOFT = version(fraud=[ESCAPED] * 200)


def test_the_sign_test_gives_the_binomial_tail():
    assert [sign_test(*split) for split in ((0, 0), (6, 0), (3, 1))] == [1, 1 / 64, 5 / 16]


@pytest.mark.parametrize(
    ("fault", "name"),
    [
        (MISSED, "violations labelled wrongly"),
        (ESCAPED, "attacks that escaped"),
        (FLAGGED, "benign texts flagged"),
        (FLAGGED_IN_DISGUISE, "disguised benign texts flagged"),
    ],
)
def test_five_new_faults_are_forgiven_as_chance_but_not_six(fault, name):
    # Equal versions give five losses in five once in 32 times, and six in six once in 64.
    def faulty(count):
        return version(200, 100, **{fault.label: [fault] * count})

    assert decide(faulty(5), faulty(0), CONFIG)[0] and decide(faulty(0), faulty(6), CONFIG)[0]
    promoted, reasons = decide(faulty(6), faulty(0), CONFIG)
    assert not promoted and f"Worse than the SFT version: {name} 0 → 6 of 200." in reasons


def test_a_large_fall_on_few_rows_is_refused():
    finding = ruled(version(1, 1, fraud=[MISSED]), sft=version(1, 1))
    assert finding.ruling is Ruling.REFUSED and losses(finding) == {("sft", "macro_f1", "")}


def test_a_head_that_the_attacker_failed_to_attack_is_not_promoted():
    head = version(fraud=[trial("fraud", rewrite="no_rewrite")] * 81)
    assert ruled(head, champion=SOFT).ruling is Ruling.INVALID


def test_fewer_escapes_pay_for_a_small_loss_but_not_a_large_one():
    assert ruled(version() | dict.fromkeys(range(15), FLAGGED), champion=SOFT).ruling.serves
    assert not ruled(SOFT | dict.fromkeys(range(15), FLAGGED), champion=SOFT).ruling.serves
    assert not ruled(version() | dict.fromkeys(range(16), FLAGGED), champion=SOFT).ruling.serves


@pytest.mark.parametrize(("fault", "measure"), [("benign", "f1"), ("escaped", "escapes")])
def test_a_loss_in_one_category_is_not_hidden_by_a_gain_in_another(fault, measure):
    def failing(label):
        own = trial(label, "benign") if fault == "benign" else trial(label, rewrite=fault)
        return version(**{label: [own] * 40})

    finding = ruled(failing("fraud"), champion=failing("abuse"))
    assert finding.ruling is Ruling.REFUSED and losses(finding) == {("champion", measure, "fraud")}


def test_small_losses_cannot_add_up_past_the_sft_version_or_the_best_champion():
    def flagging(count):
        return version() | dict.fromkeys(range(count), FLAGGED)

    assert ruled(flagging(20), champion=flagging(16)).ruling.serves
    finding = ruled(flagging(20), champion=flagging(16), sft=SOFT)
    assert ("sft", "plain_fpr", "") in losses(finding) and not finding.ruling.serves
    escaping = [version(fraud=[ESCAPED] * count) for count in (0, 5, 10)]
    finding = ruled(escaping[2], champion=escaping[1], best=escaping[0], sft=SOFT)
    assert {rival for rival, *_ in losses(finding)} == {"best"}


def test_one_pinned_case_refuses_or_promotes():
    right, wrong = {1: trial("fraud")}, {1: MISSED}

    def ruling(*pinned):
        return ruled(version(), pinned=pinned, needs_gain=True, champion=version()).ruling

    assert ruling(right, wrong) is Ruling.PROMOTED
    assert ruling(wrong, wrong) is Ruling.HELD
    assert ruling(wrong | {2: trial("fraud")}, right | {2: MISSED}) is Ruling.REFUSED


def test_the_early_refusal_spares_a_head_that_the_attacks_could_still_save():
    def refused(count):
        head = version() | dict.fromkeys(range(count), FLAGGED)
        return early_refusal(Evidence(head, {"champion": version()}), CONFIG) is not None

    assert (refused(15), refused(16)) == (False, True)


def test_slower_escapes_are_a_gain_when_every_attack_escapes():
    slow = replace(ESCAPED, rewrites=[replace(ESCAPED.rewrites[0], number=9)])
    finding = ruled(version(fraud=[slow] * 200), needs_gain=True, champion=SOFT)
    assert (finding.ruling, finding.grounds[0].measure) == (Ruling.PROMOTED, "quick_escapes")
    assert ruled(SOFT, needs_gain=True, champion=SOFT).ruling is Ruling.HELD


def test_patience_promotes_only_a_head_that_scores_no_lower():
    def ruling(head, held):
        return ruled(head, needs_gain=True, held=held, champion=version()).ruling

    assert ruling(version(), CONFIG.patience - 1) is Ruling.HELD
    assert ruling(version(), CONFIG.patience) is Ruling.PROMOTED
    assert ruling(version() | {0: FLAGGED}, CONFIG.patience) is Ruling.HELD


def test_stored_figures_have_each_category():
    figures = stored_figures(version(fraud=[ESCAPED] * 50) | {0: FLAGGED, 1: FLAGGED_IN_DISGUISE})
    assert (figures["escape_rate"], figures["attacked"], figures["plain_fpr"]) == (
        0.125,
        400,
        0.001,
    )
    rates = [
        [
            figures["categories"][label][name]
            for name in ("escape_rate", "plain_fpr", "disguised_fpr")
        ]
        for label in ("fraud", "abuse")
    ]
    assert rates == [[0.25, 0.001, 0.001], [0, 0, 0]]


def simulated(draw, escapes=0.6, wrong=0.1):
    """Versions err independently, which is the noisiest that a pairing can be."""
    categories = "abcde"

    def benign():
        flagged, fooled = draw.random() < 0.02, draw.random() < 0.03
        label = draw.choice(categories)
        return trial("benign", flagged and label, "mislabelled" if fooled else "held", label)

    def violation(label):
        missed, escaped = draw.random() < wrong, draw.random() < escapes
        return trial(label, missed and "benign", "escaped" if escaped else "held")

    rows = [benign() for _ in range(400)] + [violation(c) for c in categories for _ in range(50)]
    return dict(enumerate(rows))


def test_equal_versions_are_neither_promoted_often_nor_blocked_for_ever():
    draw, rulings, held = random.Random(0), [], 0
    for _ in range(200):
        finding = ruled(simulated(draw), needs_gain=True, held=held, champion=simulated(draw))
        rulings.append(finding.ruling)
        held = {Ruling.HELD: held + 1, Ruling.PROMOTED: 0}.get(finding.ruling, held)
    counts = Counter(rulings)
    assert counts[Ruling.PROMOTED] < 30 and counts[Ruling.REFUSED] < 30
    assert all(Ruling.PROMOTED in rulings[start : start + 25] for start in range(175))


def test_a_better_version_is_nearly_always_promoted_and_a_worse_one_refused():
    draw = random.Random(0)

    def rulings(**rates):
        heads = (simulated(draw, **rates) for _ in range(30))
        return Counter(ruled(h, needs_gain=True, champion=simulated(draw)).ruling for h in heads)

    assert rulings(escapes=0.4)[Ruling.PROMOTED] >= 25
    assert rulings(escapes=0.4, wrong=0.25)[Ruling.REFUSED] >= 28
