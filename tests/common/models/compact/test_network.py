import math

import torch

from common.domain.response import Lesson
from common.models.compact.network import _first_highest
from common.models.compact.written import WrittenReader
from common.models.loading import load_model


def test_each_text_gets_its_first_highest_stretch():
    risks = torch.tensor([1.0, 3.0, 3.0, -math.inf, -math.inf, 0.0])
    assert _first_highest(risks, torch.tensor([0, 0, 0, 1, 1, 2]), 3).tolist() == [1, 3, 5]


def test_a_stretch_that_is_no_number_is_chosen_so_that_its_text_cannot_pass():
    risks = torch.tensor([1.0, math.nan, 3.0, 0.0, 2.0])
    assert _first_highest(risks, torch.tensor([0, 0, 0, 1, 1]), 2).tolist() == [1, 4]


def test_sft_does_not_consult_the_written_reader(small_model, monkeypatch):
    model = load_model(small_model)
    lesson = Lesson(0, "今天天气不错", "benign", "天气")
    monkeypatch.delattr(WrittenReader, "margins")
    assert model.logprobs([lesson.text], [[model.compose(lesson)]], sft=True).isfinite().all()
