"""Faults dealt to the real commands. tests/checkpoints has the variants."""

import shutil
import signal
import socket
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from fairseq.models.lstm import LSTMModel

from ..commands import BIN, GLOO, ROOT, generate, hypotheses, logged, run, train, weights
from ..corpora import alphadm, contents, lines, trained_model
from ..runs import RUN, STOCK, all_weights, editing, train_here, trained, with_swapped_words

KILLED_TRAIN = ROOT / "tests" / "killed_train.py"
PLAIN = ["--cpu", "--num-workers", "0", "--log-format", "json"]


@pytest.fixture
def folder(once, tiny_data, tmp_path):
    return shutil.copytree(trained(once, tiny_data), tmp_path / "run")


def error_of(done):
    """The one line that a command has failed with."""
    assert done.returncode == 1
    assert "Traceback" not in done.stdout
    (line,) = [line for line in done.stdout.splitlines() if ": error: " in line]
    return line


def test_kill_9_inside_a_save_and_a_truncated_checkpoint(tiny_data, folder, tmp_path):
    broken, flags = tmp_path / "broken", [*RUN, "--max-epoch", "3"]
    command = [sys.executable, KILLED_TRAIN, tiny_data, *flags, *PLAIN, "--save-dir", broken]
    killed = run(*command, env={"KILL": "rename checkpoint2.pt"}, check=False, cwd=tmp_path)
    assert killed.returncode == -signal.SIGKILL
    assert (broken / "checkpoint2.pt.tmp").exists()

    (broken / "checkpoint_last.pt").write_bytes(b"")  # as a kill leaves it in stock fairseq
    output = train(tiny_data, broken, *flags).stdout
    assert f"resuming from {broken / 'checkpoint1.pt'}, the newest intact" in output
    (broken / "checkpoint_last.pt.damaged").unlink()
    assert all_weights(broken) == all_weights(folder)


def test_a_second_run_in_a_folder_names_the_first_whose_lock_dies_with_it(tiny_data, tmp_path):
    flags = [*RUN, *PLAIN, "--num-workers", "1", "--save-interval", "9999"]
    command = [BIN / "fairseq-train", tiny_data, *flags, "--save-dir", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=tmp_path) as first:
        try:
            next(line for line in first.stdout if "iterating over samples" in line)
            second = train(tiny_data, tmp_path, *RUN, "--max-update", "1", check=False)
        finally:
            first.kill()
    assert f"{tmp_path} is in use by process {first.pid} on " in error_of(second)
    assert "checkpoint_last.pt" not in contents(tmp_path)
    train_here(tiny_data, tmp_path, *RUN, "--max-update", "1")
    assert "checkpoint_last.pt" in contents(tmp_path)


def test_without_the_plugin_fairseq_is_stock_but_checks_dictionaries(tiny_data, tmp_path):
    output = train(tiny_data, tmp_path, *STOCK, "--max-update=1", "--restore-file=typo.pt").stdout
    assert "No existing checkpoint found" in output
    other = with_swapped_words(tiny_data, tmp_path / "other")
    last = tmp_path / "checkpoint_last.pt"
    decoded = run("fairseq-generate", other, "--path", last, "--cpu", check=False, cwd=tmp_path)
    assert f"{last} was trained with other dictionaries than those in {other}" in error_of(decoded)
    assert "dict.en.txt" in error_of(decoded)


def test_divergence_ends_the_run_and_replaces_nothing(tiny_data, folder):
    before = contents(folder)
    done = train(tiny_data, folder, *RUN, "--lr", "1e38", "--max-epoch", "4", check=False)
    assert "training has diverged" in error_of(done)
    assert "Try a lower --lr" in error_of(done)
    assert (
        f"flags have changed since {folder / 'checkpoint_last.pt'} was saved: --lr" in done.stdout
    )
    assert before.items() <= contents(folder).items()


def test_decoding_runs_no_code_from_a_checkpoint(tiny_data, folder):
    class Payload:
        def __reduce__(self):
            return shutil.rmtree, (str(folder),)

    with editing(folder / "checkpoint1.pt") as state:
        state["extra_state"]["note"] = Payload()
    done = generate(tiny_data, folder / "checkpoint1.pt", check=False)
    assert "checkpoint1.pt needs shutil.rmtree to load" in error_of(done)
    assert folder.is_dir()


def test_an_export_translates_identically_without_the_plugin(once, tmp_path):
    data, checkpoint = trained_model(once)
    alphadm("export", checkpoint, tmp_path / "model.pt")
    for lang in ("de", "en"):
        shutil.copy(data / f"dict.{lang}.txt", tmp_path)
    sources = data / "text" / "test.tok.de"
    original = LSTMModel.from_pretrained(str(checkpoint.parent), checkpoint.name, str(data))
    expected = original.eval().translate(lines(sources), beam=3)
    assert len(set(expected)) > len(expected) / 2

    code = """
        import sys
        import torch
        torch.load("model.pt", weights_only=True)  # before anything adds to torch's allow-list
        from fairseq.models.lstm import LSTMModel
        from fairseq_cli.generate import cli_main

        model = LSTMModel.from_pretrained(".", "model.pt").eval()
        with open(sys.argv.pop(1), encoding="utf-8") as sources:
            for line in model.translate(sources.read().splitlines(), beam=3):
                print("Python:", line)
        cli_main()
        assert "alphadm_fairseq" not in sys.modules
    """
    flags = [data, "--path", "model.pt", "--beam", "3", "--cpu", "--num-workers", "0"]
    output = run(sys.executable, "-c", textwrap.dedent(code), sources, *flags, cwd=tmp_path).stdout
    assert [x[8:] for x in output.splitlines() if x.startswith("Python: ")] == expected
    assert hypotheses(output) == expected


def on_two_nodes(data, save_dir, kill=""):
    """A torchrun for each node, on loopback. `kill` is for the second node's worker."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # 72 sentences are 4 batches of 16 and one of 8, so one worker ends each epoch with a dummy.
    flags = [*RUN, *GLOO, *PLAIN, "--batch-size", "16", "--max-epoch", "3", "--save-dir", save_dir]
    flags += "--save-interval-updates 1 --log-interval 1 --lr-scheduler dev_decay".split()
    flags += ["--maximize-best-checkpoint-metric"]  # A falling loss then halves the rate.

    def node(rank):
        launcher = ["torchrun", "--nnodes", "2", "--node-rank", rank, "--nproc-per-node", "1"]
        launcher += ["--master-addr", "127.0.0.1", "--master-port", port]
        options = {"env": {"KILL": kill if rank else ""}, "check": not kill, "cwd": data}
        return run(*launcher, KILLED_TRAIN, data, *flags, **options)

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(node, (0, 1)))


def test_two_nodes_resume_to_the_bit_when_a_worker_is_killed(tiny_data, tmp_path):
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    updates = logged(on_two_nodes(tiny_data, whole)[0].stdout, "train_inner")
    assert sum(update["bsz"] for update in updates[:3]) == 72
    assert updates[6]["lr"] < updates[5]["lr"]

    parts.mkdir()
    shutil.copy(whole / "checkpoint2.pt", parts)  # the end of an epoch, before its rate decision
    first, second = on_two_nodes(tiny_data, parts, kill="update 7")
    assert first.returncode != 0
    assert "SIGKILL" in second.stdout
    output = on_two_nodes(tiny_data, parts)[0].stdout
    assert [update["num_updates"] for update in logged(output, "train_inner")] == [8, 9]
    assert torch.equal(*(weights(folder / "checkpoint_last.pt") for folder in (whole, parts)))
