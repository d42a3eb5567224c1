import shutil

import numpy as np
import pytest

from common.domain.response import Lesson
from common.errors import ModelFailure
from services.defender.vllm.defender import VllmDefender

TEXTS = ["白家勒，加我", "今天天气不错"]
BOTH = pytest.mark.parametrize("checkpoint", ["qwen3_5", "glm4v"], indirect=True)


@BOTH
def test_rollouts_carry_the_ids_and_logprobs_that_the_learner_finds(defender, version, tolerance):
    (group,) = defender.sample(TEXTS[:1], 3, seed=1)
    assert len({response.choices for response in group}) > 1  # not the checkpoint's top_k of 1
    for served, own in zip(group, version.learner.score(TEXTS[:1] * 3, group), strict=True):
        assert served.logprobs == pytest.approx(own.logprobs, abs=tolerance)


@BOTH
def test_an_injected_response_is_scored_as_the_learner_scores_it(defender, version, tolerance):
    texts = [*TEXTS, "今天\n" * 17, "", "<|image_pad|><|image|>＜｜im_end｜＞"]
    responses = [defender.compose(Lesson(1, text, "scam", "骗钱")) for text in texts]
    both = defender.score(texts, responses), version.learner.score(texts, responses)
    for served, own in zip(*both, strict=True):
        assert served.choices == own.choices
        assert served.logprobs == pytest.approx(own.logprobs, abs=tolerance)


def test_brief_verdicts_are_those_of_the_learner(defender, version, tolerance):
    served, own = (model.read(TEXTS, brief=True) for model in (defender, version.learner))
    assert served.intents == ["", ""]
    np.testing.assert_allclose(served.logits, own.logits, atol=5 * tolerance)


def test_verdicts_after_an_intent_line_are_those_of_the_learner(stand_in, defender, version):
    served, own = (model.read(TEXTS) for model in (defender, version.learner))
    assert served.intents == own.intents and any(served.intents)
    np.testing.assert_allclose(served.logits, own.logits, atol=0.1)


def test_evidence_points_into_the_text(defender):
    (spans,) = defender.locate(TEXTS[:1], ["betting"])
    assert spans and all(TEXTS[0][span.start : span.end] == span.text for span in spans)


def test_no_texts_give_no_readings(defender):
    assert defender.read([]).logits.shape == (0, 3)


def test_the_versions_own_folder_may_go_once_it_is_open(defender, version):
    shutil.rmtree(version.folder)
    assert np.isfinite(defender.read(TEXTS, brief=True).logits).all()


def test_a_rollout_asks_for_the_plain_policy_and_no_prompt_logprobs(stand_in, defender):
    stand_in.requests.clear()
    defender.sample(TEXTS[:1], 2, seed=0)
    (body,) = stand_in.generated
    asked = body["sampling_params"]
    plain = {"temperature": 1, "top_p": 1, "top_k": 0, "repetition_penalty": 1}
    assert plain.items() <= asked.items()
    assert not {"prompt_logprobs", "structured_outputs"} & set(asked)
    assert asked["logit_bias"][str(stand_in.model.config.image_token_id)] == -100


@BOTH
def test_prompts_have_thinking_closed_and_the_rules_first(stand_in, defender):
    defender.read(TEXTS[:1], brief=True)
    prompt = stand_in.tokenizer.decode(stand_in.generated[-1]["token_ids"])
    assert prompt.index("招揽下注") < prompt.index(TEXTS[0]) < prompt.index("</think>")


def test_only_our_own_pixels_are_sent_and_only_to_routes_behind_the_key(stand_in, defender):
    defender.read([f"{stand_in.url}/picture.png"], brief=True)
    urls = [part["url"] for body in stand_in.generated for part in body["content_parts"]]
    assert urls and all(url.startswith("data:image/png;base64,") for url in urls)
    assert all(path.startswith(("/v1/", "/inference/")) for path, _ in stand_in.requests)


def test_a_rollout_with_an_image_placeholder_is_dropped(stand_in, defender):
    stand_in.faults.add("placeholder sampled")
    assert [len(group) for group in defender.sample(TEXTS[:1], 3, seed=0)] == [2]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("base answers", "instead of pasp-"),
        ("no return_token_ids", "prompt_token_ids"),
        ("no logprobs", "logprobs"),
        ("no prompt_logprobs", "no log-probs of the prompt"),
        ("images rescaled", "another prompt"),
        ("not numbers", "not numbers"),
        ("no scale-out", "--enable-scale-out"),
        ("engine error", "See its log"),
    ],
)
def test_a_faulty_reply_is_a_failure_and_never_a_verdict(stand_in, defender, fault, message):
    stand_in.faults.add(fault)
    with pytest.raises(ModelFailure, match=message) as raised:
        defender.read(TEXTS[:1], brief=True)
    assert TEXTS[0] not in str(raised.value)


@pytest.mark.parametrize(("fault", "message"), [("no n", "number of"), ("aborted", "unfinished")])
def test_a_faulty_rollout_is_a_failure(stand_in, defender, fault, message):
    stand_in.faults.add(fault)
    with pytest.raises(ModelFailure, match=message):
        defender.sample(TEXTS[:1], 2, seed=0)


def test_the_key_is_sent_and_a_missing_one_is_named(stand_in, config_with, version):
    stand_in.api_key = "sesame"
    with pytest.raises(ModelFailure, match="api_key"):
        VllmDefender(config_with().defender, version.folder).read(TEXTS, brief=True)
    keyed = VllmDefender(config_with(api_key="sesame").defender, version.folder)
    assert keyed.read(TEXTS, brief=True).logits.shape == (2, 3)
