"""A run that is stopped, killed or damaged ends as the unbroken one does."""

import itertools
import resource
import shutil
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
from fairseq.distributed import utils as distributed_utils

from alphadm_fairseq.checkpoints.resuming import agree_on_start
from alphadm_fairseq.common.errors import UserError

from ..commands import logged, weights
from ..corpora import contents
from ..runs import (
    RUN,
    STOCK,
    Killed,
    all_weights,
    before_update,
    editing,
    kill,
    train_here,
    trained,
)

THREE = [*RUN, "--max-epoch", "3"]
# At this rate validation soon gets worse, so the schedules and --patience have counts to keep.
ROUGH = [*RUN, "--lr", "30", "--clip-norm", "1"]


@pytest.fixture
def unbroken(once, tiny_data):
    return trained(once, tiny_data)


@pytest.fixture
def folder(unbroken, tmp_path):
    return shutil.copytree(unbroken, tmp_path / "run")


def killed_after(updates, *command):
    with before_update(updates, kill), pytest.raises(Killed):
        train_here(*command)


def truncate(path, size=1000):
    path.write_bytes(path.read_bytes()[:size])


def flip_a_weight(path):
    content = bytearray(path.read_bytes())
    tensor = torch.load(path)["model"]["decoder.fc_out.weight"]
    content[content.index(tensor.numpy().tobytes())] ^= 1
    path.write_bytes(content)


def spoil_a_weight(path):
    with editing(path) as state:
        state["model"]["decoder.fc_out.bias"][0] = torch.nan


@pytest.mark.parametrize(
    ("flags", "kills"),
    [
        ("--save-interval-updates 1 --optimizer nag --max-update 5", [1, 3, 4]),
        ("--save-interval-updates 2 --no-last-checkpoints --keep-interval-updates 1", [3, 5]),
        ("--checkpoint-suffix=-a --keep-last-epochs 1", [4]),
        ("--no-epoch-checkpoints", [4]),
        ("--save-interval-updates 1 --skip-remainder-batch --batch-size 16", [2]),
        ("--save-interval-updates 1 --update-freq 2 --proposal model --alpha 1", [1]),
    ],
)
def test_killed_runs_leave_the_files_of_an_unbroken_one(tiny_data, tmp_path, flags, kills):
    flags = [*RUN, "--max-epoch", "2", *flags.split()]
    train_here(tiny_data, tmp_path / "whole", *flags)
    for updates in kills:
        killed_after(updates, tiny_data, tmp_path / "parts", *flags)
    assert "resuming from" in train_here(tiny_data, tmp_path / "parts", *flags)
    assert all_weights(tmp_path / "parts") == all_weights(tmp_path / "whole")


def test_a_resumed_run_logs_the_same_samples_alpha_and_rate(tiny_data, tmp_path):
    def figures(log):
        names = ("num_updates", "alpha", "reward", "ess", "loss", "lr")
        return [[update[name] for name in names] for update in logged(log, "train_inner")]

    flags = [*THREE, "--log-interval", "1", "--lr-scheduler", "inverse_sqrt"]
    parts = [train_here(tiny_data, tmp_path, *flags, "--max-update", n) for n in (3, 5, 9)]
    expected = figures(train_here(tiny_data, tmp_path / "whole", *flags))
    assert len(expected) == 9
    assert figures("\n".join(parts)) == expected


@pytest.mark.parametrize(
    "flags",
    [
        "--lr-scheduler reduce_lr_on_plateau --lr-patience 1",
        "--lr-scheduler dev_decay --validate-interval 2 --maximize-best-checkpoint-metric --lr 0.5",
    ],
)
def test_a_stop_at_every_epoch_changes_no_decision(tiny_data, tmp_path, flags):
    flags = [*ROUGH, "--no-epoch-checkpoints", *flags.split()]
    log = train_here(tiny_data, tmp_path / "whole", *flags, "--max-update", "18")
    assert len({epoch["lr"] for epoch in logged(log, "train")}) > 1
    for updates in range(3, 19, 3):
        train_here(tiny_data, tmp_path, *flags, "--max-update", updates)
    last = "checkpoint_last.pt"
    assert torch.equal(weights(tmp_path / last), weights(tmp_path / "whole" / last))


def test_patience_is_counted_across_a_kill_and_a_spent_run_stays_ended(tiny_data, tmp_path):
    flags = [*ROUGH, "--patience", "2", "--max-epoch", "20"]
    epochs = len(logged(train_here(tiny_data, tmp_path / "whole", *flags), "train"))
    assert epochs < 20
    killed_after(3 * epochs - 1, tiny_data, tmp_path, *flags)
    train_here(tiny_data, tmp_path, *flags)
    assert "already reached its --patience" in train_here(tiny_data, tmp_path, *flags)
    assert all_weights(tmp_path) == all_weights(tmp_path / "whole")


@pytest.mark.parametrize(("limit", "value"), [("--max-update", 9), ("--stop-time-hours", 1e-9)])
def test_a_run_at_its_limit_stays_ended(tiny_data, folder, unbroken, limit, value):
    log = train_here(tiny_data, folder, *RUN, "--max-epoch", "4", limit, value)
    assert f"already reached its {limit}" in log
    assert contents(folder) == contents(unbroken)


def test_a_failed_write_stops_the_run_and_harms_no_file(tiny_data, folder, unbroken):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(RuntimeError, match=r"cannot write .*4\.pt \(File too large\)"):
            train_here(tiny_data, folder, *RUN, "--max-epoch", "4")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(folder) == contents(unbroken)


def test_a_kill_before_each_file_of_a_save_loses_none(tiny_data, tmp_path):
    flags = [*RUN, "--max-epoch", "2", "--keep-best-checkpoints", "1", "--keep-last-epochs", "1"]
    train_here(tiny_data, tmp_path / "whole", *flags)
    expected = all_weights(tmp_path / "whole")
    assert len(expected) == 4
    train_here(tiny_data, tmp_path / "first", *flags, "--max-epoch", "1")
    for published in range(4):
        folder = shutil.copytree(tmp_path / "first", tmp_path / str(published))
        steps = itertools.chain([Path.replace] * published, [kill])
        with (
            mock.patch.object(Path, "replace", lambda *paths, steps=steps: next(steps)(*paths)),
            pytest.raises(Killed),
        ):
            train_here(tiny_data, folder, *flags)
        train_here(tiny_data, folder, *flags)
        assert all_weights(folder) == expected


@pytest.mark.parametrize(
    "damage",
    [Path.unlink, truncate, lambda path: truncate(path, 0), flip_a_weight, spoil_a_weight],
    ids=["missing", "truncated", "empty", "one bit", "NaN"],
)
def test_a_damaged_save_costs_one_epoch(tiny_data, folder, unbroken, damage):
    for name in ("checkpoint3.pt", "checkpoint_best.pt", "checkpoint_last.pt"):
        damage(folder / name)
    damaged = contents(folder).get("checkpoint_last.pt")
    log = train_here(tiny_data, folder, *THREE)
    assert f"resuming from {folder / 'checkpoint2.pt'}" in log
    assert contents(folder).get("checkpoint_last.pt.damaged") == damaged
    for path in folder.glob("*.damaged"):
        assert f"{path.with_suffix('')} is not an intact checkpoint" in log
        path.unlink()
    assert all_weights(folder) == all_weights(unbroken)


def test_a_lost_best_is_made_from_the_best_that_is_left(tiny_data, folder):
    with editing(folder / "checkpoint2.pt") as state:
        state["extra_state"]["val_loss"] = 0.1
    truncate(folder / "checkpoint_best.pt")
    assert "is made anew from" in train_here(tiny_data, folder, *RUN, "--max-epoch", "4")
    assert contents(folder)["checkpoint_best.pt"] == contents(folder)["checkpoint2.pt"]


def test_a_run_does_not_start_from_zero_over_damaged_checkpoints(tiny_data, folder):
    for path in folder.glob("*.pt"):
        truncate(path)
    before = contents(folder)
    with pytest.raises(RuntimeError, match=r"no checkpoint in .* is intact .* another --save-dir"):
        train_here(tiny_data, folder, *THREE)
    assert contents(folder) == before


def test_no_save_touches_no_file_and_another_suffix_is_another_run(tiny_data, folder):
    truncate(folder / "checkpoint_last.pt")
    before = contents(folder)
    log = train_here(tiny_data, folder, *RUN, "--max-epoch", "4", "--no-save")
    assert [epoch["epoch"] for epoch in logged(log, "train")] == [4]
    assert contents(folder) == before
    log = train_here(tiny_data, folder, *RUN, "--max-epoch", "1", "--checkpoint-suffix=-b")
    assert "resuming" not in log
    assert before.items() < contents(folder).items()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--restore-file typo.pt", "--restore-file typo.pt is not a file; check the path"),
        ("--restore-file checkpoint2.pt", "for the one in --save-dir, give .*run/checkpoint2.pt"),
        ("--restore-file {}/checkpoint1.pt", "checkpoint1.pt is not an intact checkpoint"),
        ("--finetune-from-model a.pt --reset-meters", "cannot be used with --reset-meters"),
        ("--save-dir {}/new --finetune-from-model a.pt", "--finetune-from-model a.pt is not a"),
        ("--save-dir {}/new --continue-once a.pt", "--continue-once a.pt is not a file"),
    ],
)
def test_a_start_that_cannot_be_had_is_refused(tiny_data, folder, flags, message):
    truncate(folder / "checkpoint1.pt")
    before = contents(folder)
    with pytest.raises(RuntimeError, match=message):
        train_here(tiny_data, folder, *THREE, *[word.format(folder) for word in flags.split()])
    assert contents(folder) == before


def test_going_back_keeps_the_best_and_is_then_the_run_that_resumes(tiny_data, folder):
    best = contents(folder)["checkpoint_best.pt"]
    flags = [*RUN, "--lr", "1e-3", "--max-epoch", "2"]
    log = train_here(tiny_data, folder, *flags, "--restore-file", folder / "checkpoint1.pt")
    assert "will be replaced" in log
    assert contents(folder)["checkpoint_best.pt"] == best
    (folder / "checkpoint_last.pt").unlink()
    assert f"resuming from {folder / 'checkpoint2.pt'}" in train_here(tiny_data, folder, *flags)
    assert contents(folder)["checkpoint_best.pt"] == best


@pytest.fixture
def stock(once, tiny_data):
    return once("stock", lambda path: train_here(tiny_data, path, *STOCK, "--max-epoch", "1"))


@pytest.mark.parametrize(
    "start",
    [
        "--finetune-from-model {} --no-last-checkpoints",
        "--restore-file {} --reset-optimizer --reset-dataloader --reset-lr-scheduler",
    ],
)
def test_the_same_command_resumes_a_run_begun_on_a_stock_model(tiny_data, stock, tmp_path, start):
    flags = [*RUN, "--max-epoch", "2", "--lr-scheduler", "inverse_sqrt", "--warmup-updates", "2"]
    flags += [word.format(stock / "checkpoint_best.pt") for word in start.split()]
    assert str(stock) in train_here(tiny_data, tmp_path / "whole", *flags)
    killed_after(4, tiny_data, tmp_path, *flags)
    log = train_here(tiny_data, tmp_path, *flags)
    assert [epoch["epoch"] for epoch in logged(log, "train")] == [2]
    assert "WARNING" not in log
    assert all_weights(tmp_path) == all_weights(tmp_path / "whole")


def test_a_resume_that_cannot_be_exact_says_why(tiny_data, folder):
    with editing(folder / "checkpoint_last.pt") as state:
        del state["last_optimizer_state"]
        state["cfg"]["distributed_training"]["distributed_world_size"] = 4
    log = train_here(tiny_data, folder, *THREE)
    assert "has no optimizer state" in log
    assert "saved by 4 workers and is resumed by 1" in log


def test_asking_for_background_writes_loses_no_file(tiny_data, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "iopath", mock.Mock())  # fairseq-train insists on it.
    flags = ["--max-epoch", "1", "--write-checkpoints-asynchronously"]
    assert "asynchronously is ignored" in train_here(tiny_data, tmp_path, *RUN, *flags)
    assert len(all_weights(tmp_path)) == 3


def test_a_worker_that_cannot_see_the_chosen_checkpoint_stops(tmp_path):
    second = mock.Mock(is_data_parallel_master=False, data_parallel_world_size=2, device="cpu")
    first_says = mock.Mock(return_value={"path": str(tmp_path / "checkpoint_last.pt")})
    with (
        mock.patch.multiple(distributed_utils, broadcast_object=first_says, all_reduce=mock.Mock()),
        pytest.raises(UserError, match=r"1 of the 2 workers cannot see .*last\.pt"),
    ):
        agree_on_start(None, second, {})


def test_checkpoints_without_a_record_resume_from_the_furthest(tiny_data, folder):
    (folder / "checkpoint_last.pt").unlink()
    for path in folder.glob("*.pt"):
        with editing(path) as state:
            state["task_state"] = {}
    log = train_here(tiny_data, folder, *RUN, "--max-epoch", "4")
    assert [epoch["epoch"] for epoch in logged(log, "train")] == [4]
    assert "WARNING" not in log
