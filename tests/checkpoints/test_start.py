"""A changed command never passes for the old one."""

import re
import shutil

import pytest
import torch

from ..commands import ALPHADM, PLUGIN, SGD, TRANSFORMER, logged
from ..corpora import contents
from ..in_process import parse
from ..runs import RUN, STOCK, train_here, trained

MORE = [*RUN, "--max-epoch", "4"]


@pytest.fixture
def folder(once, tiny_data, tmp_path):
    return shutil.copytree(trained(once, tiny_data), tmp_path / "run")


def error_of(data, folder, *flags):
    before = contents(folder)
    with pytest.raises(RuntimeError) as raised:
        train_here(data, folder, *flags)
    assert contents(folder) == before
    return str(raised.value)


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ([*MORE, "--alpha", "0.2"], "(--alpha 0.4 -> 0.2)"),
        ([*MORE, "--seed", "2", "--reset-optimizer"], "(--seed 1 -> 2)"),
        ([*MORE, "--max-edit-ratio", "0.5"], "(--max-edit-ratio 0.25 -> 0.5)"),
        ([*MORE, "--decoder-dropout-in", "0.1"], "(--decoder-dropout-in 0.0 -> 0.1)"),
        ([*STOCK, "--max-epoch", "4"], "--criterion alpha_divergence -> cross_entropy"),
    ],
    ids=["alpha", "seed", "proposal", "model", "criterion"],
)
def test_another_experiment_is_rejected_and_both_ways_on_work(tiny_data, folder, flags, named):
    message = error_of(tiny_data, folder, *flags)
    assert named in message
    start = re.search(r"--finetune-from-model \S+", message)[0].split()
    own = [flag for flag in flags if flag != "--reset-optimizer"]
    log = train_here(tiny_data, folder.parent / "new", *own, *start, "--max-epoch", "1")
    assert [epoch["epoch"] for epoch in logged(log, "train")] == [1]
    log = train_here(tiny_data, folder, *flags, *message.rpartition("give ")[2].split())
    assert [epoch["epoch"] for epoch in logged(log, "train")] == [4]


def test_a_baseline_is_guarded_too(tiny_data, tmp_path):
    flags = [*STOCK, "--criterion", "label_smoothed_cross_entropy", "--max-update", "1"]
    train_here(tiny_data, tmp_path, *flags)
    message = error_of(tiny_data, tmp_path, *flags, "--label-smoothing", "0.1")
    assert "(--label-smoothing 0.0 -> 0.1)" in message


def test_flags_that_change_no_update_are_no_change(tiny_data, folder):
    same = ["--alpha", "0.4", "--max-update", "99", "--log-interval", "7", "--plain-path"]
    assert "WARNING" not in train_here(tiny_data, folder, *MORE, *same)


def test_a_finished_run_does_not_pass_for_one_with_other_flags_or_data(tiny_data, folder, tmp_path):
    message = error_of(tiny_data, folder, *RUN, "--max-epoch", "3", "--lr", "0.1")
    assert re.search(r"reached its --max-epoch.*\(--lr 0.5 -> 0.1\)", message)
    moved = shutil.copytree(tiny_data, tmp_path / "moved")
    assert "already reached" in train_here(moved, folder, *RUN, "--max-epoch", "3")
    for path in moved.glob("valid.*"):
        shutil.copy(path, moved / path.name.replace("valid", "train"))
    assert "(the training data)" in error_of(moved, folder, *RUN, "--max-epoch", "3")


@pytest.mark.parametrize("schedule", ["fixed", "dev_decay", "reduce_lr_on_plateau"])
def test_a_new_rate_and_momentum_are_applied(tiny_data, tmp_path, schedule):
    flags = [*RUN, "--lr-scheduler", schedule, "--log-interval", "1"]
    train_here(tiny_data, tmp_path, *flags, "--max-update", "1")
    new = "--lr 0.1 --momentum 0.9 --max-update 2".split()
    log = train_here(tiny_data, tmp_path, *flags, *new)
    assert "--lr 0.5 -> 0.1, --momentum 0.5 -> 0.9" in log
    (group,) = torch.load(tmp_path / "checkpoint_last.pt")["last_optimizer_state"]["param_groups"]
    assert (group["lr"], group["momentum"]) == (0.1, 0.9)


def test_another_optimizer_needs_a_reset(tiny_data, folder):
    flags = [*MORE, "--optimizer", "nag"]
    assert "(--optimizer sgd -> nag); give --reset-optimizer" in error_of(tiny_data, folder, *flags)


def test_fine_tuning_is_never_skipped_in_silence(tiny_data, folder):
    flags = [*MORE, "--finetune-from-model", folder / "checkpoint1.pt"]
    assert "to fine-tune, give a new --save-dir" in error_of(tiny_data, folder, *flags)


def test_fine_tuning_needs_the_model_that_was_saved(tiny_data, tmp_path, capsys):
    tied = "--share-decoder-input-output-embed"
    train_here(tiny_data, tmp_path / "base", *TRANSFORMER, *SGD, tied, "--max-update", "1")
    start = ["--finetune-from-model", tmp_path / "base/checkpoint_last.pt"]
    flags = [*ALPHADM, *TRANSFORMER, *SGD, *start, "--max-update", "1"]
    for more, named in {
        "": f"{tied} True -> False",
        f"{tied} --encoder-attention-heads 4": "--encoder-attention-heads 2 -> 4",
        f"{tied} --encoder-layers 2": "--encoder-layers 1 -> 2",
    }.items():
        assert f"({named}); give the --arch" in error_of(tiny_data, tmp_path, *flags, *more.split())
    assert "starting a new run" in train_here(tiny_data, tmp_path, *flags, tied, "--dropout", "0.3")
    with pytest.raises(SystemExit):
        parse(tiny_data, *PLUGIN, *start)
    assert "also give the --arch transformer " in capsys.readouterr().err
