import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from common.domain.response import Lesson, Response, Span
from common.errors import PaspError
from common.models.protocols import MODEL_FILE
from common.models.vision import prompt
from common.models.vision.frontend import load_frontend
from common.models.vision.model import BATCH_TOLERANCE, VisionDefender
from common.models.vision.pages import pages_of

# Of unequal lengths, on one page, two pages and none.
TEXTS = ["白家勒，加我", "今天\n" * 17, " "]


def assert_close_to_sampled(scored, groups, tolerance=1e-3):
    for rows, group in zip(scored.detach(), groups, strict=True):
        for row, response in zip(rows, group, strict=True):
            size = len(response.choices)
            assert row[:size].tolist() == pytest.approx(response.logprobs, abs=tolerance)
            assert not row[size:].any()


@pytest.mark.parametrize("checkpointing", [False, True])
def test_sampled_scored_and_differentiable_logprobs_agree(
    architecture, checkpointing, defender_for
):
    defender = defender_for(architecture, gradient_checkpointing=checkpointing)
    groups = defender.sample(TEXTS, 2, seed=0)
    injected = [defender.compose(Lesson(1, text, "scam", "骗钱")) for text in TEXTS]
    groups = [
        [*group, scored]
        for group, scored in zip(groups, defender.score(TEXTS, injected), strict=True)
    ]
    logprobs = defender.logprobs(TEXTS, groups)
    assert logprobs.requires_grad
    assert_close_to_sampled(logprobs, groups)


def test_rows_that_stop_early_leave_the_others_undisturbed(architecture, defender_for, monkeypatch):
    defender = defender_for(architecture)
    vocabulary = load_frontend(defender.card).vocabulary
    monkeypatch.setattr(vocabulary, "stop_ids", frozenset(range(0, vocabulary.size, 6)))
    groups = defender.sample(TEXTS[:2], 3, seed=0)
    assert len({len(response.choices) for group in groups for response in group}) > 2
    assert_close_to_sampled(defender.logprobs(TEXTS[:2], groups), groups)


def test_changing_only_the_image_changes_the_output(architecture, defender_for, monkeypatch):
    defender = defender_for(architecture)
    before = defender.read(["百家乐"], brief=True).logits
    assert np.array_equal(before, defender.read(["百家乐"], brief=True).logits)
    monkeypatch.setattr(prompt, "pages_of", lambda _, layout: pages_of("去公园", layout))
    assert np.abs(defender.read(["百家乐"], brief=True).logits - before).max() > 0.01


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_scores_alone_and_in_a_batch_agree(architecture, dtype, defender_for):
    defender = defender_for(architecture, dtype=dtype)
    brief = dtype == "bfloat16"
    together = defender.read(TEXTS, brief=brief)
    for row, text in enumerate(TEXTS):
        alone = defender.read([text], brief=brief)
        assert alone.intents == [together.intents[row]]
        gap = np.abs(alone.logits[0] - together.logits[row]).max()
        assert gap <= BATCH_TOLERANCE[getattr(torch, dtype)]


def test_a_small_token_budget_splits_the_batch_and_keeps_the_order(defender_for):
    whole = defender_for("glm4v").read(TEXTS, brief=True).logits
    split = defender_for("glm4v", batch_tokens=1).read(TEXTS, brief=True).logits
    assert split == pytest.approx(whole, abs=1e-3)


def test_a_logit_is_the_logprob_of_the_whole_verdict_line(defender_for):
    defender = defender_for(brief_share=0.999)
    responses = [defender.compose(Lesson(1, TEXTS[0], label, "")) for label in defender.labels]
    expected = [sum(r.logprobs) for r in defender.score([TEXTS[0]] * len(responses), responses)]
    assert defender.read(TEXTS[:1], brief=True).logits[0] == pytest.approx(expected, abs=1e-3)


def test_without_the_intent_line_every_reading_is_brief(defender_for):
    full, fast = defender_for(), defender_for(intent_line=False)
    assert full.read(TEXTS[:1]).intents != [""]
    readings = fast.read(TEXTS[:1])
    assert readings.intents == [""]
    assert np.array_equal(readings.logits, full.read(TEXTS[:1], brief=True).logits)


def test_sampling_follows_its_seed_and_not_the_checkpoints_greedy_defaults(defender_for):
    defender = defender_for("glm4v")
    (group,) = defender.sample(TEXTS[:1], 3, seed=1)
    assert len({response.choices for response in group}) == 3
    assert defender.sample(TEXTS[:1], 3, seed=1) == [group]
    assert defender.sample(TEXTS[:1], 3, seed=2) != [group]


def test_placeholders_are_never_sampled_even_when_likeliest(architecture, defender_for):
    defender = defender_for(architecture)
    vocabulary = load_frontend(defender.card).vocabulary
    model = defender._adapter.base.model
    ids = [getattr(model.config, f"{kind}_token_id", None) for kind in ("image", "video")]
    banned = [id for id in ids if id is not None] + [vocabulary.size]
    bias = torch.zeros(model.lm_head.out_features)
    bias[banned] = 100
    with model.lm_head.register_forward_hook(lambda _, __, logits: logits + bias):
        (group,) = defender.sample(TEXTS[:1], 2, seed=0)
    assert not {id for response in group for id in response.choices} & set(banned)
    with pytest.raises(PaspError, match="image or video token"):
        defender.score(TEXTS[:1], [Response((banned[0],), (Span.FORMAT,), "", None)])


def test_training_teaches_both_kinds_of_answer_and_their_evidence(settings_for, policy):
    settings = settings_for("glm4v", image_view=False, lora_rank=16, brief_share=0.5)
    defender = VisionDefender.create(settings, policy, policy.labels, seed=0)
    briefly = load_frontend(defender.card).prompter.trains_briefly
    full = next(text for n in range(99) if not briefly(text := f"来玩白.家.勒{n}"))
    brief = next(text for n in range(99) if briefly(text := f"天气不错{n}"))
    lessons = [Lesson(1, full, "betting", "百家乐"), Lesson(2, brief, "benign", "天气")]
    groups = [[defender.compose(lesson)] for lesson in lessons]
    optimiser = torch.optim.Adam(defender.parameters(), 0.003)
    for _ in range(150):
        optimiser.zero_grad()
        (-defender.logprobs([full, brief], groups, sft=True).sum()).backward()
        optimiser.step()

    for sampled, (taught,) in zip(defender.sample([full, brief], 20, 0), groups, strict=True):
        assert [replace(response, logprobs=()) for response in sampled].count(taught) >= 14
    readings = defender.read([full])
    assert (readings.intents, readings.logits.argmax()) == (["百家乐"], 1)
    assert defender.read([brief], brief=True).logits.argmax() == 0
    ((evidence,),) = defender.locate([full], ["betting"])
    assert (evidence.text, evidence.reading) == ("白.家.勒", "百家乐")


def test_an_untrained_model_still_gives_evidence(defender_for):
    found = defender_for("glm4v").locate([TEXTS[0], "……"], ["betting", "scam"])
    assert found[0] and all(e.text in ("白家勒", "加我") for e in found[0])
    assert found[1] == []


def test_no_texts_give_no_results(defender_for):
    defender = defender_for()
    assert defender.read([]).logits.shape == (0, 4)
    assert defender.sample([], 4, 0) == defender.score([], []) == defender.locate([], []) == []


def test_scores_that_are_not_numbers_are_an_error(defender_for):
    defender = defender_for()
    next(iter(defender.parameters())).data.fill_(torch.nan)
    with pytest.raises(PaspError, match="not numbers"):
        defender.read(TEXTS[:1], brief=True)


def test_a_saved_version_describes_itself_in_plain_files(defender_for, tmp_path):
    defender = defender_for()
    defender.save(tmp_path)
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {MODEL_FILE, "adapter_config.json", "adapter_model.safetensors"}
    card = json.loads((tmp_path / MODEL_FILE).read_text(encoding="utf-8"))
    assert (card["kind"], card["labels"]) == ("vision", list(defender.labels))
    assert card["categories"][1]["rule"] == "招揽下注"


def test_only_runtime_settings_can_change_at_loading(defender_for, settings_for, tmp_path):
    defender_for().save(tmp_path)
    runtime = settings_for(intent_line=False, image_view=False, lora_rank=2)
    settings = VisionDefender.load(tmp_path, runtime).card.settings
    assert (settings.intent_line, settings.image_view, settings.lora_rank) == (False, True, 8)
