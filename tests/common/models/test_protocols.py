"""What the loop asks of every defender. LLaVA stands for an architecture on the plain path."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from common.config import LearnerConfig
from common.domain.response import Span
from common.models.loading import load_model
from services.learner.rewards import padded, reward
from services.learner.training import Training
from tests.tiny_models import ARCHITECTURES
from tests.tiny_training import LESSONS, POLICY, TEXTS, groups_for


@pytest.fixture(params=["compact", *ARCHITECTURES, "llava"])
def model(request, learner_of):
    return learner_of(request.param)[0]


def test_a_text_reads_the_same_alone_and_in_a_batch(model):
    readings = model.read(TEXTS[:2])
    assert model.labels == POLICY.labels
    assert (readings.logits.shape, readings.logits.dtype) == ((2, 3), np.float32)
    assert len(readings.intents) == 2
    assert model.read(TEXTS[1:2]).logits[0] == pytest.approx(readings.logits[1], abs=1e-3)
    assert model.read([]).logits.shape == (0, 3)


def test_evidence_is_a_span_of_the_text(model):
    (found,) = model.locate(TEXTS[:1], ["betting"])
    assert found and all(TEXTS[0][e.start : e.end] == e.text != "" for e in found)


def test_samples_follow_their_seed_and_carry_the_logprobs_that_training_finds(model):
    texts = [TEXTS[0], TEXTS[2]]
    groups = model.sample(texts, 4, seed=1)
    assert model.sample(texts, 4, seed=1) == groups
    assert len({response.choices for group in groups for response in group}) > 2
    assert all(len(r.choices) == len(r.spans) == len(r.logprobs) for g in groups for r in g)
    logprobs = model.logprobs(texts, groups)
    assert logprobs.requires_grad
    assert logprobs.allclose(padded([[r.logprobs for r in g] for g in groups], 0.0), atol=1e-3)


def test_a_composed_response_states_its_label_and_is_scored_choice_by_choice(model):
    composed = [model.compose(lesson) for lesson in LESSONS]
    assert [response.label for response in composed] == [lesson.label for lesson in LESSONS]
    scored = model.score(TEXTS, composed)
    assert [replace(response, logprobs=()) for response in scored] == composed
    assert all(len(r.logprobs) == len(r.choices) and max(r.logprobs) <= 0 for r in scored)


def test_a_longer_text_takes_more_of_a_pass(model):
    short, long = model.tokens(["你好", "你好" * 40], [[model.compose(LESSONS[0])]] * 2)
    assert 0 < short < long


def test_a_saved_model_loads_to_the_same_logprobs(model, tmp_path):
    model.save(tmp_path)
    assert all(path.is_file() for path in tmp_path.iterdir())
    groups = [[model.compose(lesson)] for lesson in LESSONS]
    loaded = load_model(tmp_path).logprobs(TEXTS, groups)
    assert loaded.allclose(model.logprobs(TEXTS, groups), atol=1e-5)


def test_a_grpo_step_favours_the_injected_response_and_leaves_the_reference(model):
    (group,) = groups_for(model, LESSONS[:1])
    responses = [reward(group).responses]
    injected = responses[0].index(group.reference)
    before, reference = (
        f(TEXTS[:1], responses) for f in (model.logprobs, model.reference_logprobs)
    )
    assert not reference.requires_grad and not reference.allclose(before)

    training = Training(model, LearnerConfig(recipe={"learning_rate": 1e-3}))
    training.step({1: group}, 0.0)
    gains = (model.logprobs(TEXTS[:1], responses) - before)[0, injected]
    assert (
        sum(gains[at] for at, span in enumerate(group.reference.spans) if span is Span.VERDICT) > 0
    )
    assert torch.equal(model.reference_logprobs(TEXTS[:1], responses), reference)
    assert training.take_progress(None).metrics["injected_share"] == 1
