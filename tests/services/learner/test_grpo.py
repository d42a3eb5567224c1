from dataclasses import replace

import pytest

from common.config import LearnerConfig
from common.domain.response import Group, Lesson
from common.models.loading import load_model
from services.learner.grpo import grpo_step
from services.learner.updating import Updater


@pytest.mark.parametrize("clipped", [True, False])
def test_a_clipped_model_stops_learning_once_it_has_outrun_its_sampler(small_model, clipped):
    model = load_model(small_model)
    model.attach_reference(small_model)
    lesson = Lesson(0, "今天天气不错", "gambling", "")
    right, wrong = model.score(
        [lesson.text] * 2, [model.compose(lesson), model.compose(replace(lesson, label="benign"))]
    )

    def sampled(response, shift):
        return replace(response, logprobs=(*response.logprobs[:-1], response.logprobs[-1] + shift))

    group = Group(lesson, (sampled(right, -1), sampled(wrong, 1)), 0, alignments=(0.0, 0.0))
    updater = Updater(model, replace(model.recipe, weight_decay=0.0))
    grpo_step(updater, [group], LearnerConfig(kl_weight=0), 0.01, clipped=clipped)
    (after,) = model.score([lesson.text], [right])
    assert (after.logprobs[-1] > right.logprobs[-1] + 1e-3) != clipped
