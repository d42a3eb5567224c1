import shutil

import pytest
import torch

from common.models.vision import kernels
from common.models.vision.model import VisionDefender
from tests.tiny_training import POLICY, TEXTS, flat, gap, groups_for


def failing(_):
    raise RuntimeError("no such driver")


def without_a_gradient(x):
    return x.square().detach() + 0 * x


@pytest.mark.parametrize("fast", [failing, torch.exp, without_a_gradient, lambda x: x * torch.nan])
def test_a_kernel_that_fails_or_differs_is_replaced_with_a_notice(fast, caplog):
    probe = [torch.linspace(-1, 1, 9).requires_grad_()]
    assert kernels.checked("the fast one", fast, torch.square, probe) is torch.square
    assert "in place of the fast one" in caplog.text


def test_fused_kernels_pass_their_check_and_give_the_same_gradients(
    tiny_settings, tmp_path, monkeypatch, caplog
):
    # A base of its own, since fusing changes it.
    settings = tiny_settings()
    settings = settings.model_copy(
        update={"model": str(shutil.copytree(settings.model, tmp_path / "m"))}
    )
    model = VisionDefender.create(settings, POLICY, POLICY.labels, 0)
    groups = [group.responses for group in groups_for(model)]

    def gradients():
        return flat(torch.autograd.grad(model.logprobs(TEXTS, groups).sum(), model.parameters()))

    expected, base = gradients(), model._adapter.base
    # Without fla, transformers' wrappers run its torch code, with the arguments meant for fla.
    monkeypatch.setattr(kernels, "find_spec", lambda _: True)
    base.kernels = kernels.fuse(base.decoder, compiler="eager")
    assert "in place of" not in caplog.text
    assert base.kernels.convolve is not kernels.convolve
    assert base.kernels.delta_rule is not kernels.torch_delta_rule
    assert gap(gradients(), expected) < 1e-5
