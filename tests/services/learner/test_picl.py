from dataclasses import replace
from math import log

import pytest
import torch

from services.learner.loss import picl_loss
from services.learner.picl import picl_step
from services.learner.sft import sft_step
from services.learner.updating import Updater
from tests.tiny_training import LESSONS, flat, gap

PAIRED = [replace(x, original="百家乐开户" * (at % 2 == 0)) for at, x in enumerate(LESSONS)]


def test_the_loss_is_the_one_worked_by_hand():
    # A plain lesson, a rewrite and its source. Each response is an intent, then a verdict.
    chances = [[[0.5, 0.9], [0.5, 0.1]], [[0.25, 0.5], [0.25, 0.5]], [[1.0, 0.2], [1.0, 0.8]]]
    weights = torch.tensor([[0.5, 1.0]] * 3)
    found = picl_loss(
        torch.tensor(chances).log(), torch.tensor([0, 1, 1]), weights, torch.tensor([1]), 3.0
    )
    plain = -(0.5 * log(0.5) + log(0.9)) / 1.5
    rewrite = -(0.5 * log(0.25) + log(0.5)) / 1.5
    source = -log(0.8) / 1.5
    forward = 0.5 * log(0.5 / 0.2) + 0.5 * log(0.5 / 0.8)
    backward = 0.2 * log(0.2 / 0.5) + 0.8 * log(0.8 / 0.5)
    consistency = (0 + (forward + backward) / 2) / 2
    assert found["consistency"].item() == pytest.approx(consistency) == pytest.approx(0.10397, 1e-4)
    assert found["loss"].item() == pytest.approx(
        (plain + (rewrite + source) / 2) / 2 + 3 * consistency
    )


def updater_of(model, **changes):
    return Updater(model, replace(model.recipe, **changes))


def test_without_rewrites_it_is_the_supervised_loss(learner_of):
    updater = updater_of(learner_of()[0])
    expected = sft_step(updater, LESSONS, 0.5, 0.0) | {"consistency": 0}
    assert picl_step(updater, LESSONS, 0.5, 1.0, 0.0) == pytest.approx(expected, abs=1e-5)


def test_passes_keep_each_rewrite_with_its_source(learner_of):
    model, _ = learner_of()
    moments, metrics = [], []
    for budget in (10**6, 1):
        updater = updater_of(model, tokens_per_pass=budget)
        metrics.append(picl_step(updater, PAIRED, 0.5, 1.0, 0.0))
        moments.append(flat(state["exp_avg"] for state in updater.optimiser.state.values()))
    assert metrics[0] == pytest.approx(metrics[1], abs=1e-5) and metrics[0]["consistency"] > 0
    assert gap(*moments) < 1e-4


def test_the_consistency_term_draws_the_two_verdicts_together(learner_of):
    def distance_after(weight):
        model, _ = learner_of("compact")
        updater = updater_of(model)
        steps = [picl_step(updater, PAIRED, 0.1, weight, 3e-3) for _ in range(30)]
        return sum(step["consistency"] for step in steps[-10:])

    assert distance_after(30.0) < distance_after(0.0) / 2
