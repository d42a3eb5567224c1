import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from common.domain.response import Group, Lesson, Response, Span
from services.learner.rewards import WEIGHTS, advantages, reward

seeded = settings(derandomize=True, deadline=None, max_examples=60)
answers = st.lists(
    st.tuples(st.sampled_from(["right", "wrong", "other", None]), st.floats(0, 1, width=32)),
    min_size=2,
    max_size=6,
)
REFERENCE = Response((99,), (Span.VERDICT,), "", "right", (-1.0,))


def group_of(answers):
    labels, alignments = zip(*answers, strict=True)
    responses = tuple(Response((at,), (Span.VERDICT,), "", x) for at, x in enumerate(labels))
    return Group(Lesson(1, "", "right", ""), responses, 0, REFERENCE, alignments)


def test_advantages_are_those_worked_by_hand():
    rewarded = reward(group_of([("right", 1.0), ("wrong", 0.5), ("wrong", 0.5), (None, 0.0)]))
    assert rewarded.rewards == ((1, 1, 1), (0.5, 0, 1), (0.5, 0, 1), (0, 0, 0))
    intent, audit, form = advantages(torch.tensor([rewarded.rewards]), 0.1)[0].T.tolist()
    assert intent == pytest.approx([0.60 * x / (1 / 6) ** 0.5 for x in (0.5, 0, 0, -0.5)], rel=1e-3)
    assert audit == pytest.approx([0.35 * x / 0.5 for x in (0.75, -0.25, -0.25, -0.25)], rel=1e-3)
    assert form == pytest.approx([0.05 * x / 0.5 for x in (0.25, 0.25, 0.25, -0.75)], rel=1e-3)


def test_the_floor_keeps_a_negligible_difference_negligible():
    rewards = torch.tensor([[[0.50, 1, 1], [0.51, 1, 1]]])
    assert advantages(rewards, 0.1)[0, 1].tolist() == pytest.approx([0.03, 0, 0], rel=1e-2)


@seeded
@given(answers)
def test_the_reference_replaces_the_worst_response_only_when_every_label_is_wrong(answers):
    group = group_of(answers)
    rewarded = reward(group)
    changed = [at for at, r in enumerate(rewarded.responses) if r != group.responses[at]]
    assert rewarded.injected == all(label != "right" for label, _ in answers)
    assert len(changed) == rewarded.injected
    totals = [0.6 * alignment + 0.05 * (label is not None) for label, alignment in answers]
    for at in changed:
        assert (rewarded.responses[at], rewarded.rewards[at]) == (REFERENCE, (1, 1, 1))
        assert totals[at] == pytest.approx(min(totals))
        assert advantages(torch.tensor([rewarded.rewards]))[0, at, Span.VERDICT] > 0


@seeded
@given(answers)
def test_advantages_sum_to_zero_are_bounded_and_keep_the_order_of_rewards(answers):
    rewards = torch.tensor([reward(group_of(answers)).rewards])
    (found,) = advantages(rewards)
    assert found.sum(dim=0).abs().max() < 1e-4
    assert (found.abs() <= torch.tensor(WEIGHTS) * len(answers) ** 0.5).all()
    assert ((found[:, None] - found) * (rewards[0, :, None] - rewards[0]) >= 0).all()


@seeded
@given(answers, st.integers(0, 2))
def test_an_advantage_depends_on_its_own_group_and_component_alone(answers, component):
    rewards = torch.tensor([reward(group_of(answers)).rewards])
    others = torch.where(torch.arange(3) == component, rewards, 1 - rewards)
    together = advantages(torch.cat([others, rewards / 3]))
    torch.testing.assert_close(together[0, :, component], advantages(rewards)[0, :, component])
