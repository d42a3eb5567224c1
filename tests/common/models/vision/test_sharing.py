"""The shared pass against unchanged transformers and peft, on one whole sequence at a time."""

import pytest
import torch
from peft import PeftModel
from torch.nn.functional import pad
from transformers import AutoModelForImageTextToText

from common.domain.response import Response, Span
from common.models.vision import embedding, logits
from common.models.vision import model as model_module
from common.models.vision.plain import PlainNetwork
from common.models.vision.processed import any_frontend, inputs_of
from services.learner.loss import grpo_loss
from services.learner.rewards import advantages, padded, reward
from tests.tiny_models import ARCHITECTURES
from tests.tiny_training import RELATIVES, TEXTS, flat, gap, groups_for

TOLERANCE = 1e-5


def prompt_of(prompter, text):
    return prompter.prompt(text, brief=prompter.trains_briefly(text))


def whole_sequences(card, folder, texts, groups):
    """The log-probs under the adapter in `folder`, and that adapter's weights."""
    frontend = any_frontend(card)
    base = AutoModelForImageTextToText.from_pretrained(card.base_model)
    model = PeftModel.from_pretrained(base, folder, is_trainable=True)
    allowed = torch.arange(base.lm_head.out_features) < frontend.vocabulary.size
    allowed[list(frontend.vocabulary.placeholder_ids)] = False
    longest, rows = max(len(r.choices) for group in groups for r in group), []
    for text, group in zip(texts, groups, strict=True):
        prompt = inputs_of(prompt_of(frontend.prompter, text), frontend)
        for ids in (torch.tensor([response.choices]) for response in group):
            inputs = prompt | {"input_ids": torch.cat([prompt["input_ids"], ids], dim=1)}
            if "mm_token_type_ids" in inputs:
                inputs["mm_token_type_ids"] = pad(inputs["mm_token_type_ids"], (0, ids.numel()))
            scores = model(**inputs).logits[0, -ids.numel() - 1 : -1].where(allowed, -torch.inf)
            chosen = scores.log_softmax(1).gather(1, ids.T)[:, 0]
            rows.append(pad(chosen, (0, longest - len(chosen))))
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    return torch.stack(rows).view(len(texts), -1, longest), weights


def loss_of(rewarded, logprobs, reference):
    spans = padded([[r.spans for r in group.responses] for group in rewarded], -1)
    sampled = padded([[r.logprobs for r in group.responses] for group in rewarded], 0.0)
    gains = advantages(torch.tensor([g.rewards for g in rewarded])).gather(2, spans.clamp(min=0))
    # The heavy KL term makes the reference pass count. Advantages alone would cancel to a loss
    # near zero, against which any rounding is large.
    return grpo_loss(logprobs, sampled, reference, gains, spans >= 0, clip=0.2, kl_weight=1.0)


def assert_equal_to_whole_sequences(model, reference_folder, folder):
    rewarded = [reward(group) for group in groups_for(model)]
    assert {group.injected for group in rewarded} == {True, False}
    groups = [group.responses for group in rewarded]
    model.save(folder)
    with torch.no_grad():
        reference, _ = whole_sequences(model.card, reference_folder, TEXTS, groups)
    logprobs, weights = whole_sequences(model.card, folder, TEXTS, groups)
    expected = loss_of(rewarded, logprobs, reference)

    found = loss_of(
        rewarded, model.logprobs(TEXTS, groups), model.reference_logprobs(TEXTS, groups)
    )
    assert gap(found, expected) < TOLERANCE
    gradients = flat(torch.autograd.grad(found, model.parameters()))
    assert gap(gradients, flat(torch.autograd.grad(expected, weights))) < TOLERANCE


@pytest.mark.parametrize("checkpointing", [False, True])
@pytest.mark.parametrize("kind", [*ARCHITECTURES, "llava"])
def test_loss_and_gradients_equal_those_of_whole_sequences(
    kind, checkpointing, learner_of, tmp_path
):
    model, reference = learner_of(kind, gradient_checkpointing=checkpointing)
    assert model._adapter.base.shares == (kind != "llava")
    assert_equal_to_whole_sequences(model, reference, tmp_path)


@pytest.mark.parametrize("kind", sorted(set(RELATIVES) - {"llava"}))
def test_related_architectures_share_exactly_too(kind, learner_of, tmp_path):
    model, reference = learner_of(kind)
    assert model._adapter.base.shares
    assert_equal_to_whole_sequences(model, reference, tmp_path)


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_small_chunks_of_logits_and_batches_of_pages_change_nothing(
    kind, learner_of, tmp_path, monkeypatch
):
    monkeypatch.setattr(logits, "_CHUNK_TOKENS", 7)
    monkeypatch.setitem(embedding.PAGES_AT_ONCE, "cpu", 3)
    model, reference = learner_of(kind)
    groups = [group.responses for group in groups_for(model)]
    base, rows = model._adapter.base, []
    base.page_features.clear()
    with base.model.lm_head.register_forward_hook(lambda _, __, out: rows.append(len(out))):
        model.logprobs(TEXTS, groups)
    assert max(rows) == 7
    assert_equal_to_whole_sequences(model, reference, tmp_path)


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_responses_of_one_token_and_ones_that_start_another_agree_with_the_plain_path(
    kind, learner_of
):
    model, _ = learner_of(kind)
    frontend = any_frontend(model.card)
    prompts = [prompt_of(frontend.prompter, text) for text in TEXTS[:3]]
    plain, shared = PlainNetwork(model._adapter, frontend), model._network
    ragged = [[(9,), (8,)], [(9, 8, 7), (9, 8), (9, 8, 7, 6, 5), (9, 8, 6)], [(5, 6, 7)]]
    with model._adapter.active(), torch.no_grad():
        for groups in (ragged, [[(9,)]] * 3, [[(1, 2), (3, 4)]] * 3):
            expected = plain.logprobs(prompts, groups, False)
            assert gap(shared.logprobs(prompts, groups, False), expected) < TOLERANCE
            assert gap(shared.logprobs_after(shared.read(prompts), groups), expected) < TOLERANCE


@pytest.mark.parametrize("checkpointing", [False, True])
@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_the_rules_each_input_and_each_page_are_computed_once(kind, checkpointing, learner_of):
    model, _ = learner_of(kind, gradient_checkpointing=checkpointing)
    prompter, base = any_frontend(model.card).prompter, model._adapter.base
    prompts = [prompt_of(prompter, text) for text in TEXTS]
    group = [Response((first, 8, 9), (Span.FORMAT,) * 3, "", None) for first in range(4)]
    rules = len(prompter.rule_ids)
    own = sum(len(prompt.ids) - rules + 4 * 2 for prompt in prompts)
    tower = base.model.model.vision_model if kind == "smolvlm" else base.model.model.visual
    tokens, pages = [], []
    base.page_features.clear()
    with (
        base.decoder.layers[0].mlp.register_forward_hook(lambda *x: tokens.append(x[2].shape[1])),
        tower.register_forward_hook(lambda *_: pages.append(1)),
    ):
        for run in (model.logprobs, model.reference_logprobs, model.reference_logprobs):
            run(TEXTS, [group] * len(TEXTS))
    assert tokens == [rules + own, rules, own, own]
    assert len(pages) == len({page.tobytes() for prompt in prompts for page in prompt.pages})


def test_by_default_only_a_group_too_long_for_a_pass_is_checkpointed(learner_of, monkeypatch):
    model, _ = learner_of()
    groups, calls = [group.responses for group in groups_for(model)], []
    longest = max(model.tokens(TEXTS, groups))
    mlp = model._adapter.base.decoder.layers[0].mlp
    for limit, expected in ((longest, 1), (longest - 1, 2)):
        monkeypatch.setattr(model_module, "_PASS_TOKENS", limit)
        calls.clear()
        with mlp.register_forward_pre_hook(lambda *_: calls.append(1)):
            model.logprobs(TEXTS, groups).sum().backward()
        assert len(calls) == expected


def test_an_unknown_architecture_says_that_it_takes_the_plain_path(learner_of, caplog):
    learner_of("llava", dtype="bfloat16")[0].read(TEXTS[:1], brief=True)
    assert "(llava, llama) takes the plain path" in caplog.text


def test_reading_that_runs_out_of_memory_goes_on_in_smaller_batches(learner_of):
    model, _ = learner_of()
    expected, read, sizes = model.read(TEXTS, brief=True).logits, model._network.read, []

    def two_at_most(prompts):
        sizes.append(len(prompts))
        if len(prompts) > 2:
            raise torch.OutOfMemoryError
        return read(prompts)

    model._network.read = two_at_most
    assert model.read(TEXTS, brief=True).logits == pytest.approx(expected, abs=1e-3)
    assert sizes[0] == len(TEXTS)
