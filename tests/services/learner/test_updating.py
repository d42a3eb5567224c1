from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from common.config import LearnerConfig
from common.errors import PaspError
from services.learner.sft import fine_tune, sft_step
from services.learner.training import Training
from services.learner.updating import MAX_PADDED, Updater, passes
from tests.tiny_training import LESSONS, TEXTS, flat, gap, groups_for


def gradient(optimiser):
    """After one step, Adam's first moment is a multiple of it."""
    return flat(state["exp_avg"] for state in optimiser.state.values())


def stepped(model, groups, **recipe):
    training = Training(model, LearnerConfig(recipe=recipe))
    training.step(dict(enumerate(groups)), 0.0)
    return gradient(training.optimiser), training.take_progress(None).metrics


def watch_passes(model, fits=lambda texts: True):
    """Records the passes' sizes. One that does not fit fails late in its backward pass."""
    sizes, logprobs = [], model.logprobs

    def watched(texts, groups, **options):
        def fail(_):
            next(iter(model.parameters())).grad = torch.ones_like(next(iter(model.parameters())))
            raise torch.OutOfMemoryError

        sizes.append(len(texts))
        result = logprobs(texts, groups, **options)
        if not fits(texts):
            result.register_hook(fail)
        return result

    model.logprobs = watched
    return sizes


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 300), max_size=30), st.integers(0, 1000))
def test_passes_hold_every_group_once_and_keep_to_the_budget(sizes, budget):
    found = passes(dict(enumerate(sizes)), budget)
    assert sorted(at for chosen in found for at in chosen) == list(range(len(sizes)))
    for own in ([sizes[at] for at in chosen] for chosen in found):
        assert len(own) == 1 or (sum(own) <= budget and len(own) * max(own) <= MAX_PADDED * budget)


# The compact model computes in bfloat16 where the CPU has it.
@pytest.mark.parametrize(("kind", "tolerance"), [("compact", 1e-2), ("qwen3_5", 1e-5)])
def test_several_passes_give_the_update_and_the_metrics_of_one(kind, tolerance, learner_of):
    whole, split = learner_of(kind)[0], learner_of(kind)[0]
    groups = groups_for(whole)
    budget = max(whole.tokens(TEXTS, [group.responses for group in groups]))
    one, several = watch_passes(whole), watch_passes(split)
    expected, metrics = stepped(whole, groups)
    found, split_metrics = stepped(split, groups, tokens_per_pass=budget)
    assert one == [5] and len(set(several)) > 1
    assert gap(found, expected) < tolerance
    assert split_metrics == pytest.approx(metrics, abs=tolerance)


def test_supervised_steps_are_split_in_the_same_way(learner_of):
    def supervised(budget):
        model, _ = learner_of()
        updater = Updater(model, replace(model.recipe, tokens_per_pass=budget))
        sizes = watch_passes(model)
        sft_step(updater, LESSONS, 0.5, 1e-4)
        return sizes, gradient(updater.optimiser)

    (one, expected), (several, found) = supervised(10_000), supervised(1)
    assert (one, several) == ([5], [1] * 5)
    assert gap(found, expected) < 1e-5


def test_out_of_memory_splits_the_batch_and_later_steps_start_split(learner_of):
    model, _ = learner_of()
    groups = groups_for(model)
    sizes = watch_passes(model, fits=lambda texts: len(texts) < 5)
    training = Training(model, LearnerConfig())
    training.step(dict(enumerate(groups)), 0.0)
    assert gap(gradient(training.optimiser), stepped(learner_of()[0], groups)[0]) < 1e-5
    training.step(dict(enumerate(groups)), 0.0)
    assert sizes.count(5) == training.counts["out_of_memory"] == 1


def test_a_text_that_does_not_fit_alone_is_left_out_and_counted(learner_of):
    model, _ = learner_of()
    groups = groups_for(model)
    watch_passes(model, fits=lambda texts: TEXTS[1] not in texts)
    _, metrics = stepped(model, groups)
    _, without_it = stepped(learner_of()[0], [groups[0], *groups[2:]])
    assert metrics["oversized_groups"] == 1
    assert metrics["loss"] == pytest.approx(without_it["loss"], abs=1e-5)


def test_a_batch_of_which_nothing_fits_is_an_error(learner_of):
    model, _ = learner_of()
    groups = groups_for(model, LESSONS[:2])
    watch_passes(model, fits=lambda _: False)
    with pytest.raises(PaspError, match="out of memory on every single text"):
        stepped(model, groups)


@pytest.mark.parametrize(
    "spoilt",
    [lambda x: x * torch.nan, lambda x: x + torch.inf, lambda x: (x - x.detach()).sqrt()],
    ids=["both", "the loss alone", "the gradient alone"],
)
def test_a_step_that_is_not_finite_is_skipped_and_counted(spoilt, learner_of):
    model, _ = learner_of()
    updater, before = Updater(model, model.recipe), flat(model.parameters())
    groups = [[model.compose(LESSONS[0])]]

    def objective(_):
        return {"loss": spoilt(model.logprobs(TEXTS[:1], groups).sum())}

    assert updater.update(TEXTS[:1], groups, objective, 0.1) is None
    assert updater.counts == {"skipped_steps": 1}
    assert flat(model.parameters()).equal(before) and not updater.optimiser.state
    assert all(weight.grad is None for weight in model.parameters())


def test_supervised_training_without_one_finite_step_is_an_error(learner_of):
    model, _ = learner_of()
    next(iter(model.parameters())).data.fill_(torch.nan)
    with pytest.raises(PaspError, match="No step of supervised training"):
        fine_tune(model, replace(model.recipe, sft_epochs=1e-4), LESSONS, 0, lambda _: None)
