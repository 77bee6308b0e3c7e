"""However an update is split over micro-batches and processes, it is the same update."""

import pytest
import torch

from ..commands import (
    ALPHADM,
    LSTM,
    MODELS,
    PROPOSALS,
    ROOT,
    SGD,
    TWO_PROCESSES,
    logged,
    run,
    train,
    weights,
)

# --curriculum keeps the batches in order, so that every split has the same sentences in an update.
FLAGS = [*ALPHADM, *LSTM, *SGD, "--dropout", "0", "--curriculum", "9", "--log-interval", "1"]


def epoch(data, folder, size, frequency, processes, *flags):
    split = ["--batch-size", size, "--update-freq", frequency, "--max-epoch", "1"]
    output = train(data, folder, *FLAGS, *split, *flags, processes=processes).stdout
    names = ("loss", "nll_loss", "ess", "reward", "gnorm", "bsz")
    figures = [[update[name] for name in names] for update in logged(output, "train_inner")]
    return weights(folder / "checkpoint_last.pt"), torch.tensor(figures)


@pytest.mark.parametrize(
    ("whole", "splits", "flags"),
    [
        # 72 sentences. The last update is 8 of them, so the second process has only a dummy.
        (16, [(8, 2, 1), (8, 1, 2)], []),
        # The last update is 5, 5 and 2, so the second process has a real batch and then a dummy.
        # The weights differ between the processes by many orders of magnitude.
        (20, [(5, 2, 2)], ["--logp-norm", "none", "--sentence-avg", "--lr", "0.1"]),
        (16, [(4, 2, 2)], ["--consistency", "2", "--view-noise", "0.2"]),
    ],
    ids=["halves", "quarters", "two views"],
)
def test_every_split_gives_the_same_updates(tiny_data, tmp_path, whole, splits, flags):
    expected_weights, expected_figures = epoch(tiny_data, tmp_path / "whole", whole, 1, 1, *flags)
    assert expected_figures[-1, -1] == 72 % whole
    for number, split in enumerate(splits):
        got_weights, got_figures = epoch(tiny_data, tmp_path / str(number), *split, *flags)
        torch.testing.assert_close(got_weights, expected_weights, rtol=0, atol=2e-6)
        torch.testing.assert_close(got_figures, expected_figures, rtol=0, atol=1.5e-3)


def test_two_processes_resume_a_checkpoint_of_one(tiny_data, tmp_path):
    train(tiny_data, tmp_path, *FLAGS, "--max-epoch", "2")
    expected = weights(tmp_path / "checkpoint2.pt")
    flags = ["--restore-file", tmp_path / "checkpoint1.pt", "--max-epoch", "2", "--batch-size", "8"]
    train(tiny_data, tmp_path / "two", *FLAGS, *flags, processes=2)
    got = weights(tmp_path / "two" / "checkpoint2.pt")
    torch.testing.assert_close(got, expected, rtol=0, atol=2e-6)


def test_every_proposal_and_fast_path_syncs_under_both_wrappers(tiny_data):
    output = run(*TWO_PROCESSES, "-m", "tests.system.two_processes", tiny_data, cwd=ROOT).stdout
    assert output.count("equal:") == len(MODELS) * len(PROPOSALS) * 2 * 2  # wrappers, processes


SHORT_OF_MEMORY = """
import torch
import alphadm_fairseq
from alphadm_fairseq.plugin.criterion import AlphaDivergenceCriterion

loss = AlphaDivergenceCriterion.loss

def failing(self, model, sample, *rest):
    if torch.distributed.get_rank() == 1 and len(sample["id"]) > 1:
        raise torch.cuda.OutOfMemoryError("CUDA out of memory")
    return loss(self, model, sample, *rest)

AlphaDivergenceCriterion.loss = failing
"""


def test_a_worker_that_runs_out_of_memory_leaves_its_batch_out(tiny_data, tmp_path):
    (tmp_path / "short").mkdir()
    (tmp_path / "short/__init__.py").write_text(SHORT_OF_MEMORY)
    flags = [*FLAGS, "--batch-size", "8", "--max-update", "1"]
    train(tiny_data, tmp_path / "one", *flags)
    train(tiny_data, tmp_path / "two", *flags, "--user-dir", tmp_path / "short", processes=2)
    got, expected = (weights(tmp_path / x / "checkpoint_last.pt") for x in ("two", "one"))
    torch.testing.assert_close(got, expected, rtol=0, atol=2e-6)
