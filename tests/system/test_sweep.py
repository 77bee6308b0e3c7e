"""`alphadm sweep` with the real fairseq-train and fairseq-generate."""

import fcntl
import json
import signal
import subprocess

import pytest
import torch

from alphadm_fairseq.experiments import sweep as scheduler

from ..commands import BIN, logged
from ..corpora import SHORT_MODEL, alphadm, attempt, bleu, contents, trained_model
from ..sweeps import SYSTEMS, TRAIN, commands, wait_for, wait_for_an_epoch, write_config


def result(out, name):
    (path,) = out.glob(f"results/{name}.*.json")
    return json.loads(path.read_bytes())


def test_a_sweep_goes_on_past_a_failure_and_repeats_nothing(once, tmp_path, monkeypatch):
    data, start = trained_model(once)
    systems = f"""
        [systems.stock]
        train = "--task translation --criterion cross_entropy --finetune-from-model '{start}'"
        [systems.rl]
        start_from = "stock"
        train = "--proposal model"
        [systems.broken]
        train = "--max-source-positions 2"
        [systems.orphan]
        start_from = "broken"
    """
    train = " ".join([TRAIN, *SHORT_MODEL, "--lr 0.01 --max-update 4 --save-interval-updates 2"])
    out = tmp_path / "the sweep"

    def sweep(*flags, systems=systems, **keys):
        config = write_config(tmp_path, data, systems, train=train, **keys)
        return attempt("sweep", config, "--out", out, "--jobs", "2", *flags)

    monkeypatch.setattr(scheduler, "_REDRAW_LOG", 1)
    done = sweep()
    assert done.code == 1
    assert "2 of 4 runs failed (broken, seed 1; orphan, seed 1)" in done.err
    assert "gone, about 00:" in done.err
    assert "broken, seed 1: FAILED: Exception: The dataset is empty" in done.out
    assert "orphan, seed 1: FAILED: it starts from broken, seed 1" in done.out

    (folder,), rl = out.glob("runs/rl.*"), result(out, "rl")
    (log,) = folder.glob("valid.beam1.*.log")
    assert rl["scores"]["valid"]["1"]["score"] == pytest.approx(bleu(log.read_text()), abs=0.006)
    (plain,) = out.glob("results/rl.*.valid.beam1.txt")
    direct = alphadm("score", plain, data / "text/valid.en", "--lowercase", "--json").out
    assert rl["scores"]["valid"]["1"]["plain"] == json.loads(direct)
    assert bleu(log.read_text()) > 30  # so it started from a trained model
    valid = logged((folder / "train.log").read_text(), "valid")
    assert rl["curves"]["valid"]["ppl"] == [record["ppl"] for record in valid]
    assert rl["curves"]["train"]["alpha"] == [1]
    best = min(reversed(valid), key=lambda record: record["loss"])
    assert rl["best_update"] == best["num_updates"]
    assert (rl["version"], rl["seed"], rl["software"]["torch"]) == (1, 1, torch.__version__)
    assert "broken, seed 1: failed: Exception" in alphadm("report", out).out

    working, before = systems.partition("[systems.broken]")[0], contents(out / "runs")
    assert "2 runs, of which 2 are done" in sweep(systems=working.replace(".rl]", ".renamed]")).out
    assert contents(out / "runs") == before

    def left(**keys):
        output = sweep("--dry-run", systems=working, **keys).out
        return [len(commands(output, f"fairseq-{name}")) for name in ("train", "generate")]

    assert left() == [0, 0]
    assert left(beams=[1, 2]) == [0, 2]
    assert left(beams=[1, 2], generate="--lenpen 2") == [0, 4]
    assert left(seeds=[1, 2]) == [2, 2]

    assert sweep(systems=working.partition("[systems.rl]")[0], beams=[1, 2]).code == 0
    assert list(result(out, "stock")["scores"]["valid"]) == ["1", "2"]
    assert all(x == before[name] for name, x in contents(out / "runs").items() if name in before)


def test_a_sweep_holds_its_folder_until_stopped_and_submitit_resumes_its_run(tiny_data, tmp_path):
    (tmp_path / "other").mkdir()
    systems = SYSTEMS + "[submitit]\ntimeout_min = 10\nslurm_partition = 'unused'\n"
    train = f"{TRAIN} --max-epoch 12 --no-epoch-checkpoints"
    config, out = write_config(tmp_path, tiny_data, systems, train=train), tmp_path / "out"
    process = subprocess.Popen([BIN / "alphadm", "sweep", config, "--out", out])
    wait_for((out / "sweep.json").exists)
    plan = (out / "sweep.json").read_bytes()
    second = attempt("sweep", write_config(tmp_path / "other", tiny_data), "--out", out)
    assert second.code == 1
    assert f"{out} is in use by process {process.pid} " in second.err
    assert (out / "sweep.json").read_bytes() == plan

    wait_for_an_epoch(out)
    (folder,) = out.glob("runs/*")
    with (folder / "lock").open() as lock:
        with pytest.raises(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 128 + signal.SIGTERM
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # No command holds it any more.
    assert "ml, seed 1: not finished" in alphadm("report", out).out

    assert "valid BLEU" in alphadm("sweep", config, "--out", out, "--cluster", "local").out
    assert any(out.glob("submitit/*_result.pkl"))
    attempts = (folder / "train.log").read_text().split("Loaded checkpoint")
    first, second = (logged(text, "train") for text in attempts)
    assert result(out, "ml")["seconds"] == first[-1]["wall"] + second[-1]["wall"]
    assert result(out, "ml")["curves"]["valid"]["epoch"] == list(range(1, 13))
