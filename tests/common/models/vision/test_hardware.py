import sys
from types import SimpleNamespace

import pytest

from common.errors import PaspError
from common.models.vision.hardware import check_recurrent_kernels, choose_device
from common.models.vision.settings import VisionSettings


def test_a_gpu_that_is_not_there_is_an_error():
    with pytest.raises(PaspError, match="no device cuda:99"):
        choose_device(VisionSettings(device="cuda:99"))


def test_missing_recurrent_kernels_are_reported(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "fla.ops.gated_delta_rule", None)
    check_recurrent_kernels(9)
    assert "plain torch" in caplog.text


@pytest.mark.parametrize(
    ("triton", "generation", "warned"),
    [("3.7.0", 9, True), ("3.7.1", 9, False), ("3.5.0", 8, False)],
)
def test_a_triton_that_fails_on_hopper_is_reported(triton, generation, warned, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "fla.ops.gated_delta_rule", SimpleNamespace())
    monkeypatch.setitem(sys.modules, "triton", SimpleNamespace(__version__=triton))
    check_recurrent_kernels(generation)
    assert ("Triton" in caplog.text) == warned


def test_under_torchrun_each_process_takes_the_gpu_of_its_number(monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 4)
    monkeypatch.setenv("LOCAL_RANK", "2")
    assert choose_device(VisionSettings(device="cuda")).index == 2
