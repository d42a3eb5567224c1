import math
from dataclasses import replace

import pytest
import torch

from common.domain.response import Lesson
from common.models.compact.model import CompactDefender
from common.models.compact.network import _added_up
from common.models.compact.positions import first_highest
from common.models.compact.written import WrittenReader
from common.models.loading import load_model


def test_each_text_gets_its_first_highest_stretch():
    risks = torch.tensor([1.0, 3.0, 3.0, -math.inf, -math.inf, 0.0])
    assert first_highest(risks, torch.tensor([0, 0, 0, 1, 1, 2]), 3).tolist() == [1, 3, 5]


def test_a_stretch_that_is_no_number_is_chosen_so_that_its_text_cannot_pass():
    risks = torch.tensor([1.0, math.nan, 3.0, 0.0, 2.0])
    assert first_highest(risks, torch.tensor([0, 0, 0, 1, 1]), 2).tolist() == [1, 4]


def test_sft_does_not_consult_the_written_reader(small_model, monkeypatch):
    model = load_model(small_model)
    lesson = Lesson(0, "今天天气不错", "benign", "天气")
    monkeypatch.delattr(WrittenReader, "margins")
    assert model.logprobs([lesson.text], [[model.compose(lesson)]], sft=True).isfinite().all()


def test_the_odds_of_a_texts_stretches_add_up():
    scores = torch.tensor([[100.0, 0.0], [100.0, 1.0], [-2.0, -3.0]])
    added = _added_up(scores, torch.tensor([0, 0, 1]), torch.tensor([100.0, -2.0]))
    assert added[0, 0].item() == pytest.approx(100 + math.log(2))
    assert added[1].tolist() == pytest.approx([-2.0, -3.0])
    assert added.isfinite().all()


def test_form_is_learnt_only_once_rewrites_have_been_seen(small_model):
    model, text = load_model(small_model), "飞鸽传书有言：今天天气不错，出去走走"
    lesson = Lesson(0, text, "fraud", "天气", True, original="今天天气不错，出去走走")

    def learns_form():
        model.logprobs([text], [[model.compose(lesson)]], sft=True).sum().backward()
        return model._weights.verdict.form.grad is not None

    assert not learns_form()
    model.study([lesson] * 5)
    assert learns_form()


def test_counts_speak_for_a_violation_before_any_training(compact):
    untrained = CompactDefender(compact.vocabulary, compact.labels)
    blank = replace(compact.vocabulary, tallied=compact.vocabulary.tallied * 0)
    texts, gambling = ["赌场下注", "今天天气不错"], compact.labels.index("gambling")
    added = untrained.read(texts).logits - CompactDefender(blank, compact.labels).read(texts).logits
    assert added[0].argmax() == gambling and added[0, gambling] > 0 > added[1, gambling]
