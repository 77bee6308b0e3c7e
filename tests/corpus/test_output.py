"""A command that fails or is stopped leaves nothing, and --overwrite strands no model."""

import os
import signal
import subprocess
import time

import pytest
import torch

from alphadm_fairseq.corpus import prepare as pipeline

from ..commands import BIN, LSTM, ROOT
from ..corpora import alphadm, attempt, contents, error_line, untrained_model, write_pairs
from .test_prepare import PAIRS, command, prepared


@pytest.fixture
def train(tmp_path):
    return write_pairs(tmp_path / "train", PAIRS)


def test_only_prepared_data_is_overwritten_and_only_when_asked(train, tmp_path):
    data = prepared(train, tmp_path / "data", "--bpe", "5")
    assert "--overwrite" in error_line(*command(train, data))
    assert "name another" in error_line(*command(train, tmp_path / "train.de/data"))
    assert "not prepared data" in error_line(*command(train, tmp_path, "--overwrite"))
    (data / "checkpoint_best.pt").write_text("a week of training")
    assert "checkpoint_best.pt" in error_line(*command(train, data, "--overwrite"))
    (data / "checkpoint_best.pt").unlink()
    prepared(train, data, "--overwrite")
    assert contents(data) == contents(prepared(train, tmp_path / "fresh"))


def test_a_failed_overwrite_keeps_the_old_folder(train, tmp_path, monkeypatch):
    data = prepared(train, tmp_path / "data")
    before = contents(tmp_path)

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(pipeline, "binarise", full_disk)
    told = error_line(*command(train, data, "--overwrite", "--min-count", "1"))
    assert f"cannot write to {data} (No space" in told
    assert contents(tmp_path) == before


def test_a_model_still_translates_after_its_data_is_overwritten(train, tmp_path, caplog):
    data = prepared(train, tmp_path / "data", "--bpe", "5")
    model = untrained_model(data, tmp_path / "model.pt", *LSTM)

    def translate(folder):
        return alphadm("translate", model, "--data", folder, stdin=PAIRS[0][0].encode()).out

    before = translate(data)
    prepared(train, data, "--overwrite", "--bpe", "5")
    assert not list(tmp_path.glob("data.old-*"))  # Nothing that a model needs has changed.
    prepared(train, data, "--overwrite")
    assert f"--data {data}.old-1" in caplog.messages[-1]
    prepared(train, data, "--overwrite", "--lowercase")
    assert translate(tmp_path / "data.old-1") == before
    assert set(contents(tmp_path / "data.old-2")) == {"dict.de.txt", "dict.en.txt", "manifest.json"}


def test_ctrl_c_while_torch_writes_is_not_reported_as_a_full_disk(tmp_path, monkeypatch):
    def save(state, file):
        try:
            signal.raise_signal(signal.SIGINT)
        finally:
            raise RuntimeError("unexpected pos")  # as torch's writer does when it is closed

    monkeypatch.setattr(torch, "save", save)
    done = attempt("export", ROOT / "tests/stored/checkpoint-v1.pt", tmp_path / "model.pt")
    assert done == (128 + signal.SIGINT, "", "")
    assert list(tmp_path.iterdir()) == []


def test_a_hang_up_does_not_stop_a_command_under_nohup(train, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "version", lambda _: str(signal.raise_signal(signal.SIGHUP)))
    previous = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        assert (prepared(train, tmp_path / "data") / "manifest.json").exists()
    finally:
        signal.signal(signal.SIGHUP, previous)


def test_ctrl_c_is_not_lost_while_the_workers_start(tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "available_cores", lambda: 2)
    train, pending = write_pairs(tmp_path / "train", PAIRS * 400), [signal.SIGINT]
    os.register_at_fork(after_in_parent=lambda: pending and signal.raise_signal(pending.pop()))
    try:
        done = attempt(*command(train, tmp_path / "out/data", "--min-count", "1", "--workers", "2"))
    finally:
        pending.clear()  # The hook cannot be taken off again.
    assert done == (128 + signal.SIGINT, "", "")
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM])
def test_a_stopped_run_leaves_nothing(tmp_path, number):
    train, out = write_pairs(tmp_path / "train", PAIRS * 20_000), tmp_path / "out"
    process = subprocess.Popen(
        [BIN / "alphadm", *command(train, out / "data", "--workers", "2")],
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # Background jobs ignore some.
    )
    while process.poll() is None and not any(x.stat().st_size for x in out.glob("*/kept")):
        time.sleep(0.02)
    os.killpg(process.pid, number)  # the whole group, as a terminal or a scheduler does
    assert process.communicate(timeout=120)[1].decode() == ""
    assert process.returncode == 128 + number
    assert list(out.iterdir()) == []


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_a_full_disk_under_standard_output_is_named(train):
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        arguments = [BIN / "alphadm", "score", f"{train}.en", f"{train}.en"]
        done = subprocess.run(arguments, stdout=full, stderr=subprocess.PIPE, text=True)
    (message,) = done.stderr.splitlines()
    assert "cannot write to standard output (No space" in message
    assert done.returncode == 1
