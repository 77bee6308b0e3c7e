"""Every proposal on fairseq's own models."""

import copy

import pytest
import torch

from alphadm_fairseq.objective.sentence_loss import Targets

from ..commands import ALPHADM, DEVICES, MODELS, PROPOSALS, SGD
from ..in_process import batch, draw, gradient, trainer_for
from ..toy import EOS, PAD, unpadded

each_model = pytest.mark.parametrize("model", MODELS)
each_proposal = pytest.mark.parametrize("proposal", PROPOSALS)


def trainer_of(data, model, proposal, *flags, **options):
    return trainer_for(
        data, *ALPHADM, *MODELS[model], *SGD, *PROPOSALS[proposal], *flags, **options
    )


@pytest.mark.parametrize("device", DEVICES)
@each_model
@pytest.mark.parametrize("proposal", ["tilted", "model"])
def test_incremental_sampling_scores_as_a_whole_pass_without_dropout(
    tiny_data, model, proposal, device
):
    trainer = trainer_of(tiny_data, model, proposal, "--dropout", "0.5", device=device)
    sample, samples = draw(trainer, range(8))
    assert trainer.model.training
    assert len(samples.mask.sum(1).unique()) > 1  # so some rows were dropped on the way
    inputs = {name: x.repeat_interleave(4, 0) for name, x in sample["net_input"].items()}
    inputs["prev_output_tokens"] = Targets(samples.tokens, samples.mask).decoder_input(PAD, EOS)
    each = trainer.model.eval()(**inputs)[0].log_softmax(2).gather(2, samples.tokens[:, :, None])
    expected = (each[:, :, 0] * samples.mask).sum(1)
    torch.testing.assert_close(samples.logp.float(), expected, rtol=1e-3, atol=1e-3)


@each_model
@pytest.mark.parametrize("flags", [[], ["--plain-path"]], ids=str)
def test_the_encoder_reads_each_source_once(tiny_data, model, flags):
    trainer = trainer_of(tiny_data, model, "payoff-hamming", *flags)
    sample, seen = batch(trainer, [3]), []
    embedding = trainer.model.encoder.embed_tokens
    embedding.register_forward_hook(lambda _, inputs, __: seen.append(inputs[0].numel()))
    trainer.train_step([sample])
    assert seen == [sample["net_input"]["src_tokens"].numel()]


@each_model
@each_proposal
def test_micro_batches_give_the_update_of_one_batch(tiny_data, model, proposal):
    whole, split = (trainer_of(tiny_data, model, proposal, "--dropout", "0") for _ in range(2))
    whole.train_step([batch(whole, range(7))])
    split.train_step([batch(split, part) for part in (range(1), range(1, 7))])
    torch.testing.assert_close(gradient(split), gradient(whole), rtol=1e-3, atol=1e-5)


@each_model
@each_proposal
def test_an_annealed_run_goes_on_from_its_weights_alone(tiny_data, model, proposal):
    """No proposal keeps a state that a checkpoint would lose."""
    flags = ["--alpha-anneal-step", "0.1"]
    unbroken, resumed = (trainer_of(tiny_data, model, proposal, *flags) for _ in range(2))
    assert unbroken.train_step([batch(unbroken, range(4))])["alpha"] == 0
    resumed.model.load_state_dict(copy.deepcopy(unbroken.model.state_dict()))
    resumed.set_num_updates(1)
    for trainer in (unbroken, resumed):
        trainer.begin_epoch(3)
        assert trainer.train_step([batch(trainer, range(4))])["alpha"] == 0.2
    assert torch.equal(gradient(resumed), gradient(unbroken))


@each_model
@each_proposal
def test_short_targets_and_a_batch_of_one_give_a_finite_update(tiny_data, model, proposal):
    trainer = trainer_of(tiny_data, model, proposal, "--max-target-positions", "24")
    for lengths in ([0, 1], [23]):
        targets = [torch.tensor([6] * n + [EOS]) for n in lengths]
        pairs = [{"id": i, "source": y[-2:], "target": y} for i, y in enumerate(targets)]
        trainer.train_step([trainer.task.dataset("train").collater(pairs)])
        assert gradient(trainer).isfinite().all()


@pytest.mark.gpu
@pytest.mark.parametrize("proposal", ["hamming", "payoff-hamming", "payoff-edit"])
def test_a_gpu_draws_the_same_samples_as_the_cpu(tiny_data, proposal):
    trainers = (trainer_of(tiny_data, "lstm", proposal, device=name) for name in ("cpu", "cuda"))
    on_cpu, on_gpu = (draw(trainer, range(72))[1].tokens for trainer in trainers)
    assert on_gpu.is_cuda
    assert unpadded(on_gpu) == unpadded(on_cpu)
