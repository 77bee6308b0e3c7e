"""A sweep never takes a run on some files for a run on others."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from alphadm_fairseq.common.errors import UserError
from alphadm_fairseq.experiments import job, planning
from alphadm_fairseq.experiments.config import load
from alphadm_fairseq.experiments.inputs import Snapshot, TrainingGuard, files_under

from ..commands import ROOT
from ..corpora import alphadm, attempt
from ..sweeps import TRAIN, commands, value, wait_for_an_epoch, write_config

STORED = ROOT / "tests/stored"


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(STORED / "data-v1", tmp_path / "data")


def dry_run(config):
    return alphadm("sweep", config, "--out", "out", "--dry-run").out


def run_name(config):
    return value(commands(dry_run(config), "fairseq-train")[0], "--save-dir")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        ("--user-dir own_reward", "own_reward/parts/reward.py"),
        ("--user-dir own_lexicon", "own_lexicon/words.txt"),
        ("--encoder-embed-path=vectors.txt", "vectors.txt"),
        ("""--eval-bleu-detok-args '{"model": "pieces.model"}'""", "pieces.model"),
        ("--train-subset extra", "data/extra.de-en.de.bin"),
        ("--combine-valid-subsets", "data/valid1.de-en.de.bin"),
    ],
)
def test_a_changed_file_that_a_flag_names_makes_a_new_run(data, tmp_path, flags, name):
    if "--user-dir" in flags:
        write(tmp_path / flags.split()[1] / "__init__.py", "import alphadm_fairseq\n")
    config, names = write_config(tmp_path, data, train=f"{TRAIN} {flags}"), []
    for text in ("one", "two", "one"):
        write(tmp_path / name, text)
        names.append(run_name(config))
    assert names[0] == names[2] != names[1]


def test_outputs_and_files_that_share_a_name_with_a_value_make_no_new_run(data, tmp_path):
    plugin = tmp_path / "own_project"
    write(plugin / "__init__.py", "import alphadm_fairseq\n")
    flags = "--user-dir own_project --log-file log -s de -t en --proposal hamming"
    config = write_config(plugin, data, train=f"{TRAIN} {flags}")
    before = run_name(config)
    for name in ("log", "de", "sgd", "0.5", "hamming", "own_project/nohup.out"):
        write(tmp_path / name, "text")
    assert run_name(config) == before
    write(plugin / "reward.py", "")
    assert run_name(config) != before


def test_a_changed_file_that_decoding_names_is_scored_again(data, tmp_path):
    config, plans = write_config(tmp_path, data, generate="--replace-unk lexicon"), []
    for text in ("hund dog\n", "hund hound\n"):
        write(tmp_path / "lexicon", text)
        plans += planning.plan(load(config), tmp_path / "out")[0].systems[0].runs
    assert plans[0].name == plans[1].name
    assert plans[0].decoding != plans[1].decoding


def test_data_replaced_during_a_sweep_ends_its_runs_and_stores_nothing(data, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "_CHECK", 0)
    train = f"{TRAIN} --max-epoch 500 --no-epoch-checkpoints"
    config, out = write_config(tmp_path, data, train=train, seeds=[1, 2]), tmp_path / "out"

    def replace_data():
        wait_for_an_epoch(out)
        for path in data.glob("test.*"):
            shutil.copy(path, data / "new")
            (data / "new").replace(data / path.name.replace("test", "train"))

    with ThreadPoolExecutor() as pool:
        pool.submit(replace_data)
        done = attempt("sweep", config, "--out", out, "--jobs", "1")
    assert done.code == 1
    assert done.out.count(f"FAILED: {data}/train.de-en.de.bin") == 2
    assert "changed during the sweep; run it again" in done.out
    assert len([*out.glob("runs/*/train.log")]) == 1
    assert not [*out.glob("results/*"), *out.glob("runs/*/trained")]


@pytest.mark.parametrize("saved_after_the_change", [False, True])
def test_with_the_old_files_restored_only_weights_from_before_the_change_resume(
    tmp_path, saved_after_the_change
):
    source, checkpoint = tmp_path / "source", tmp_path / "run/checkpoint_last.pt"

    def started():
        guard = TrainingGuard([Snapshot(partial(files_under, [source], []))], checkpoint.parent)
        guard.start()
        return guard

    write(source, "old")
    guard = started()
    write(checkpoint, "weights")
    write(source, "old")
    guard.check()  # Written to, but the same.
    if saved_after_the_change:
        checkpoint.touch()
    else:
        os.utime(checkpoint, (0, 0))
    write(source, "other")
    with pytest.raises(UserError, match="source changed"):
        guard.check()
    write(source, "old")
    os.utime(source, (1, 1))
    started()
    assert checkpoint.exists() != saved_after_the_change
    assert [path.read_text() for path in tmp_path.rglob("*.pt")] == ["weights"]
