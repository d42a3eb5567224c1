import math

import pytest
import torch
from datasets import Dataset
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM
from trl import GRPOConfig, GRPOTrainer

from services.learner.loss import grpo_loss, kl_estimate, sft_loss

seeded = settings(derandomize=True, deadline=None, max_examples=40)
seeds = st.integers(0, 2**31)
OBJECTIVE = {"clip": 0.2, "kl_weight": 0.01}


def logs(*responses):
    return torch.tensor([responses]).log()


def random_batch(seed):
    """Log-probs, sampled ones, the reference's, advantages and a mask."""
    generator = torch.Generator().manual_seed(seed)
    noise = torch.randn(4, 2, 4, 6, generator=generator)
    logprobs = -1 - noise[0].abs()
    mask = torch.arange(6) < torch.randint(1, 7, (2, 4, 1), generator=generator)
    return logprobs.clone().requires_grad_(), *(logprobs + noise[1:3] / 2), noise[3], mask


def test_the_loss_is_the_one_worked_by_hand():
    now, sampled = logs([0.6, 0.2], [0.3, 1]), logs([0.4, 0.4], [0.6, 1])
    reference = logs([0.3, 0.2], [0.6, 1])
    gains, mask = torch.tensor([[[1.0, 2.0], [-1.0, 9.0]]]), torch.tensor([[[1, 1], [1, 0]]]).bool()
    # Ratio 1.5 is clipped to 1.2. Ratio 0.5 stands with a gain, and is clipped to 0.8 with a loss.
    first = (-1.2 * 1 - 0.5 * 2 + 0.01 * (0.5 + math.log(2) - 1)) / 2
    second = 0.8 + 0.01 * (2 - math.log(2) - 1)
    loss = grpo_loss(now, sampled, reference, gains, mask, **OBJECTIVE)
    assert loss.item() == pytest.approx((first + second) / 2)


def test_an_inexact_sampler_gives_a_capped_weight_and_no_clipping():
    now, ones = logs([0.6, 0.9]).requires_grad_(), torch.ones(1, 1, 2)
    sampled = logs([0.4, 0.1])
    loss = grpo_loss(
        now, sampled, now.detach(), ones, ones.bool(), **OBJECTIVE, exact_sampler=False
    )
    assert loss.item() == pytest.approx(-(1.5 + 2) / 2)
    assert torch.autograd.grad(loss, now)[0].flatten().tolist() == pytest.approx([-0.75, -1])


def test_the_supervised_loss_is_a_weighted_mean_for_each_response():
    logprobs = torch.tensor([[[-1.0, -4.0]], [[-3.0, -7.0]]])
    weights = torch.tensor([[[0.5, 1.0]], [[1.0, 0.0]]])
    assert sft_loss(logprobs, weights).item() == pytest.approx((4.5 / 1.5 + 3) / 2)


@pytest.mark.parametrize("exact", [True, False])
def test_loss_and_gradient_are_trls(exact, tiny_settings, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(tiny_settings().model)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    trainer = GRPOTrainer(
        LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), num_hidden_layers=1, **sizes)),
        reward_funcs=lambda **_: [],
        args=GRPOConfig(
            output_dir=str(tmp_path),
            use_cpu=True,
            bf16=False,
            report_to="none",
            loss_type="grpo",
            epsilon=0.2,
            use_bias_correction_kl=False,
            vllm_importance_sampling_mode="token_truncate",
            vllm_importance_sampling_clip_max=2.0,
        ),
        train_dataset=Dataset.from_dict({"prompt": ["?"]}),
        processing_class=tokenizer,
    )
    # Set afterwards, or it would load a reference model and start vLLM.
    trainer.beta, trainer.use_vllm, trainer.current_gradient_accumulation_steps = 0.01, not exact, 1
    trainer.model.train()
    batch = random_batch(0)
    logprobs, sampled, reference, gains, mask = (tensor.flatten(0, 1) for tensor in batch)
    trainer._get_per_token_logps_and_entropies = lambda *_, **__: (logprobs, 0 * sampled, None)
    ids = dict.fromkeys(
        ["prompt_ids", "prompt_mask", "completion_ids", "completion_mask"], mask.long()
    )
    old = "old_per_token_logps" if exact else "sampling_per_token_logps"
    inputs = ids | {"advantages": gains, "ref_per_token_logps": reference, old: sampled}
    theirs = trainer.compute_loss(trainer.model, inputs)

    ours = grpo_loss(*batch, **OBJECTIVE, exact_sampler=exact)
    assert ours.item() == pytest.approx(theirs.item(), rel=1e-5)
    torch.testing.assert_close(*(torch.autograd.grad(loss, batch[0]) for loss in (ours, theirs)))


@seeded
@given(seeds, st.floats(-1e4, 1e4), st.booleans())
def test_padding_changes_nothing_and_gets_no_gradient(seed, filler, exact):
    *values, mask = random_batch(seed)
    filled = [value.detach().where(mask, filler).requires_grad_() for value in values]
    loss = grpo_loss(*filled, mask, **OBJECTIVE, exact_sampler=exact)
    assert loss == grpo_loss(*values, mask, **OBJECTIVE, exact_sampler=exact)
    assert not torch.autograd.grad(loss, filled[0])[0][~mask].any()


@seeded
@given(seeds)
def test_a_choice_is_pushed_the_way_of_its_advantage_until_it_is_clipped(seed):
    logprobs, sampled, _, gains, mask = batch = random_batch(seed)
    (slope,) = torch.autograd.grad(grpo_loss(*batch, clip=0.2, kl_weight=0), logprobs)
    ratio = (logprobs - sampled).exp()
    free = mask & torch.where(gains > 0, ratio < 1.2, ratio > 0.8)
    assert torch.equal(-slope.sign(), gains.sign() * free)


@seeded
@given(seeds)
def test_the_loss_of_a_batch_is_the_mean_of_its_groups(seed):
    batch = random_batch(seed)
    each = [grpo_loss(*(x[at : at + 1] for x in batch), **OBJECTIVE).item() for at in (0, 1)]
    assert grpo_loss(*batch, **OBJECTIVE).item() == pytest.approx(sum(each) / 2, abs=1e-6)


@seeded
@given(seeds, st.floats(0, 1000))
def test_the_kl_estimate_is_finite_never_negative_and_zero_at_the_reference(seed, scale):
    logprobs, _, reference, _, mask = random_batch(seed)
    estimate = kl_estimate(scale * logprobs, reference, mask)
    assert estimate.isfinite().all() and (estimate > -1e-6).all()
    assert not kl_estimate(reference, reference, mask).any()
