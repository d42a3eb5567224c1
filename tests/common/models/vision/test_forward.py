import pytest
import torch

from common.domain.response import Lesson
from common.models.vision.frontend import load_frontend
from common.models.vision.model import VisionDefender

TEXTS = ["白家勒，加我", "今天\n" * 17]


def groups_of(defender):
    answers = [("scam", "骗钱"), ("benign", "聊聊今天")]
    return [[defender.compose(Lesson(1, text, *answer)) for answer in answers] for text in TEXTS]


def test_logprobs_equal_those_of_the_models_own_forward_pass(architecture, defender_for):
    defender = defender_for(architecture)
    frontend = load_frontend(defender.card)
    text, response = TEXTS[1], groups_of(defender)[1][0]
    prompt = frontend.prompter.prompt(text, brief=frontend.prompter.trains_briefly(text))
    ids = torch.tensor([prompt.ids + response.choices])
    pages = [frontend.layout.pixels(page) for page in prompt.pages]
    if architecture == "smolvlm":
        images = {"pixel_values": torch.cat([page["pixel_values"] for page in pages], dim=1)}
    else:
        images = {key: torch.cat([page[key] for page in pages]) for key in pages[0]}
        images["mm_token_type_ids"] = (ids == frontend.vocabulary.image_id).int()
    with defender._adapter.active(), torch.no_grad():
        logits = defender._adapter.base.model(input_ids=ids, **images).logits[0]
    logits[:, list(frontend.vocabulary.placeholder_ids)] = -torch.inf
    logprobs = logits[len(prompt.ids) - 1 : -1, : frontend.vocabulary.size].log_softmax(-1)
    expected = [row[id].item() for row, id in zip(logprobs, response.choices, strict=True)]

    # That call left `rope_deltas` behind, which must not reach these.
    assert defender.score([text], [response])[0].logprobs == pytest.approx(expected, abs=1e-3)


def test_gradients_are_the_same_with_checkpointing_and_a_reference_pass_in_between(
    architecture, defender_for, tmp_path
):
    def gradients(checkpointing):
        defender = defender_for(architecture, gradient_checkpointing=checkpointing)
        defender_for(architecture, seed=1, gradient_checkpointing=checkpointing).save(tmp_path)
        defender.attach_reference(tmp_path)
        groups = groups_of(defender)
        loss = defender.logprobs(TEXTS, groups).sum()
        defender.reference_logprobs(TEXTS, groups)
        loss.backward()
        return torch.cat([weight.grad.flatten() for weight in defender.parameters()])

    plain, checkpointed = gradients(False), gradients(True)
    assert (plain - checkpointed).norm() < 1e-4 * plain.norm()


def test_checkpointing_recomputes_layers_in_the_backward_pass(defender_for):
    defender = defender_for(gradient_checkpointing=True)
    calls = []
    mlp = defender._adapter.base.decoder.layers[0].mlp
    with mlp.register_forward_pre_hook(lambda *_: calls.append(1)):
        defender.logprobs(TEXTS, groups_of(defender)).sum().backward()
    assert len(calls) == 2


def test_logits_are_computed_for_response_tokens_alone(architecture, defender_for):
    defender = defender_for(architecture)
    groups, rows = groups_of(defender), []
    head = defender._adapter.base.model.lm_head
    with head.register_forward_hook(lambda _, __, logits: rows.append(logits[..., 0].numel())):
        defender.logprobs(TEXTS, groups)
    # The tokens that a group's responses start with alike are scored once.
    starts = [{r.choices[: at + 1] for r in g for at in range(len(r.choices))} for g in groups]
    assert sum(rows) == sum(map(len, starts))


def test_rules_computed_before_training_are_not_used_after_it(settings_for, policy, tmp_path):
    defender = VisionDefender.create(settings_for("glm4v"), policy, policy.labels, seed=0)
    defender.read(TEXTS[:1], brief=True)
    for weight in defender.parameters():
        weight.data += 0.02
    defender.save(tmp_path)
    expected = VisionDefender.load(tmp_path).read(TEXTS[:1], brief=True).logits
    assert defender.read(TEXTS[:1], brief=True).logits == pytest.approx(expected, abs=1e-3)
