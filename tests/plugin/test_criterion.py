"""The criterion, through fairseq's own Trainer, against stock criterions and worked numbers."""

import math
import shutil

import pytest
import torch
from fairseq.logging import metrics

from alphadm_fairseq.objective.proposals import Samples

from ..commands import ALPHADM, LSTM, MODELS, SGD
from ..in_process import batch, gradient, samples_for, trainer_for
from ..runs import train_here
from ..toy import EOS, PAD, padded

ML = ["--alpha", "0", "--max-edit-ratio", "0"]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("average", [[], ["--sentence-avg"]], ids=["tokens", "sentences"])
@pytest.mark.parametrize("smoothing", [[], ["--label-smoothing", "0.1"]], ids=["plain", "smoothed"])
def test_without_edits_alpha_zero_is_stock_cross_entropy(tiny_data, model, average, smoothing):
    shared = [*MODELS[model], *SGD, "--dropout", "0", *average, *smoothing]
    name = "label_smoothed_cross_entropy" if smoothing else "cross_entropy"
    stock = trainer_for(tiny_data, "--criterion", name, *shared)
    ours = trainer_for(tiny_data, *ALPHADM, *ML, *shared)
    expected, got = (t.train_step([batch(t, range(12))]) for t in (stock, ours))
    assert got["loss"] == pytest.approx(expected["loss"], abs=1.1e-3)  # logged to three places
    assert got["nll_loss"] == pytest.approx(expected.get("nll_loss", expected["loss"]), abs=1.1e-3)
    assert got["sample_size"] == expected["sample_size"]
    assert (got["ess"], got["reward"]) == (1, 0)
    torch.testing.assert_close(gradient(ours), gradient(stock))


@pytest.mark.parametrize(
    "padding",
    [["--left-pad-target"], ["--num-batch-buckets", "2"], ["--required-seq-len-multiple", "8"]],
    ids=lambda flags: flags[0],
)
def test_other_paddings_also_give_stock_gradients(tiny_data, padding):
    shared = [*MODELS["transformer"], *SGD, "--dropout", "0", *padding]
    stock, ours = trainer_for(tiny_data, *shared), trainer_for(tiny_data, *ALPHADM, *ML, *shared)
    for trainer in (stock, ours):
        trainer.train_step([batch(trainer, range(12))])
    torch.testing.assert_close(gradient(ours), gradient(stock))


class Unigram(torch.nn.Module):
    """p(eos, a, b) = (1/2, 1/4, 1/4) at every position. The words a and b are ids 4 and 5."""

    def __init__(self):
        super().__init__()
        p = torch.tensor([1e-30, 1e-30, 0.5, 1e-30, 0.25, 0.25])
        self.logits = torch.nn.Parameter(p.log())

    def forward(self, src_tokens, src_lengths, prev_output_tokens):
        self.fed = prev_output_tokens
        return self.logits.expand(*prev_output_tokens.shape, -1)

    def get_normalized_probs(self, logits, log_probs):
        return logits.log_softmax(-1)


@pytest.mark.parametrize(
    ("norm", "first", "second"),
    [
        # "a </s>" has p = 2^-3 and no edit; "a b b </s>" has p = 2^-7 and one edit.
        # With α = 1/2 and τ = 1/ln 4, u = p^(1/2n) · 2^-e.
        ("none", 2 ** (-3 / 2), 2 ** (-7 / 2 - 1)),
        ("length", 2 ** (-3 / 4), 2 ** (-7 / 8 - 1)),
        ("width", 2 ** (-3 / 8), 2 ** (-7 / 8 - 1)),
    ],
)
def test_a_case_worked_by_hand(tiny_data, norm, first, second):
    flags = ["--alpha", "0.5", "--tau", 1 / math.log(4), "--logp-norm", norm, "--sentence-avg"]
    trainer = trainer_for(tiny_data, *ALPHADM, *LSTM, *SGD, *flags)
    model, tokens = Unigram(), padded([[4], [4, 5, 5]], extra=2)
    samples = Samples(tokens, reward=torch.tensor([0.0, -1.0]), mask=tokens != PAD)
    trainer.task.draw, model.set_num_updates = lambda *_: samples, lambda _: None
    step = batch(trainer, [0, 1]), model, trainer.criterion, trainer.optimizer, 0
    _, size, log = trainer.task.train_step(*step)

    total = first + second
    assert model.fed.tolist() == [[EOS, 4, PAD, PAD, PAD, PAD], [EOS, 4, 5, 5, PAD, PAD]]
    assert float(size) == pytest.approx(total / max(first, second))
    # The gradient of −log p(y) is the length of y times p, less the count of each symbol in y.
    of_first = torch.tensor([0, 0, 2 / 2 - 1, 0, 2 / 4 - 1, 2 / 4 - 0])
    of_second = torch.tensor([0, 0, 4 / 2 - 1, 0, 4 / 4 - 1, 4 / 4 - 2])
    expected = (first * of_first + second * of_second) / total
    torch.testing.assert_close(model.logits.grad / size.float(), expected)

    with metrics.aggregate(new_root=True) as meters:
        trainer.criterion.reduce_metrics([log])
    assert meters.get_smoothed_values() == pytest.approx(
        {
            "loss": (3 * first + 7 * second) / total,
            "nll_loss": 10 / 6,
            "ppl": 3.17,
            "alpha": 0.5,
            "ess": total**2 / (first**2 + second**2) / 2,
            "reward": -0.5,
        },
        abs=1e-3,
    )


def test_smoothing_changes_the_loss_but_not_the_weights(tiny_data):
    flags = [*ALPHADM, *LSTM, *SGD, "--dropout", "0", "--logp-norm", "none"]
    trainers = [trainer_for(tiny_data, *flags, "--label-smoothing", e) for e in (0, 0.5)]
    plain, smoothed = (t.train_step([batch(t, range(12))]) for t in trainers)
    assert smoothed["sample_size"] == pytest.approx(plain["sample_size"])
    assert smoothed["loss"] != plain["loss"]


@pytest.mark.parametrize("model", MODELS)
def test_k_samples_equal_k_rows_of_their_own(tiny_data, model):
    flags = [*ALPHADM, *MODELS[model], *SGD, "--dropout", "0"]
    several = trainer_for(tiny_data, *flags, "--samples-per-source", "3")
    single = trainer_for(tiny_data, *flags)
    sample = batch(several, range(5))
    drawn = samples_for(several, sample)
    assert len(drawn.tokens.unique(dim=0)) > 5
    several.train_step([sample])

    single.task.draw = lambda *_: drawn
    rows = {**sample, **{key: sample[key].repeat_interleave(3, 0) for key in ("id", "target")}}
    rows["net_input"] = {k: x.repeat_interleave(3, 0) for k, x in sample["net_input"].items()}
    single.train_step([rows])
    torch.testing.assert_close(gradient(several), gradient(single))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("flags", [[], ["--logp-norm", "none"], ["--tau", "1e-6"]], ids=str)
@pytest.mark.parametrize("lengths", [[1, 1], [7], [1000], [0, 1, 300]], ids=str)
def test_extreme_batches_give_a_finite_update_that_is_not_zero(tiny_data, model, flags, lengths):
    trainer = trainer_for(tiny_data, *ALPHADM, *MODELS[model], *SGD, *flags)
    source = torch.tensor([4, 5, EOS])
    pairs = [
        {"id": i, "source": source, "target": torch.tensor([6] * n + [EOS])}
        for i, n in enumerate(lengths)
    ]
    log = trainer.train_step([trainer.task.dataset("train").collater(pairs)])
    assert 0 < log["loss"] < math.inf
    assert 1e-3 < gradient(trainer).norm() < math.inf


def test_validation_is_the_plain_likelihood_of_the_references(tiny_data):
    flags = ["--label-smoothing", "0.3", "--max-edit-ratio", "1", "--samples-per-source", "2"]
    ours = trainer_for(tiny_data, *ALPHADM, *LSTM, *SGD, *flags)
    stock = trainer_for(tiny_data, *LSTM, *SGD)
    got, expected = (t.valid_step(batch(t, range(12))) for t in (ours, stock))
    assert got["loss"] == got["nll_loss"] == pytest.approx(expected["loss"], abs=1.1e-3)
    assert "ess" not in got


def test_training_around_the_task_is_refused(tiny_data):
    trainer = trainer_for(tiny_data, *ALPHADM, *LSTM, *SGD)
    with pytest.raises(RuntimeError, match="train_step"):
        trainer.criterion(trainer.model.train(), batch(trainer, range(2)))


def test_an_adaptive_softmax_is_rejected_before_the_data_is_read(tiny_data, tmp_path):
    for name in ("dict.de.txt", "dict.en.txt"):
        shutil.copy(tiny_data / name, tmp_path)
    flags = [*ALPHADM, *MODELS["transformer"], *SGD, "-s", "de", "-t", "en"]
    with pytest.raises(RuntimeError, match="leave --adaptive-softmax-cutoff out"):
        train_here(tmp_path, tmp_path, *flags, "--adaptive-softmax-cutoff", "10,20")
