"""Runs the installed commands as a user would, and reads what they leave."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from .forked import run_forked

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(sys.executable).parent

PLUGIN = ["--user-dir", "alphadm_fairseq"]
TASK = [*PLUGIN, "--task", "raml_augmented_translation"]
ALPHADM = [*TASK, "--criterion", "alpha_divergence"]
SGD = "--optimizer sgd --lr 0.5 --batch-size 16 --required-batch-size-multiple 1".split()
LSTM = """--arch lstm_alphadm_iwslt14 --encoder-embed-dim 16 --encoder-hidden-size 8
    --decoder-embed-dim 16 --decoder-hidden-size 16""".split()
TRANSFORMER = """--arch transformer --encoder-layers 1 --decoder-layers 1 --encoder-embed-dim 16
    --decoder-embed-dim 16 --encoder-ffn-embed-dim 32 --decoder-ffn-embed-dim 32
    --encoder-attention-heads 2 --decoder-attention-heads 2""".split()
MODELS = {"lstm": LSTM, "transformer": TRANSFORMER}
# Each proposal, set so that its weights matter even for an untrained model.
PROPOSALS = {
    name: ["--proposal", name, *flags.split()]
    for name, flags in {
        "hamming": "--label-smoothing 0.1",
        "payoff-hamming": "--alpha 0.3",
        "payoff-edit": "--alpha 0.3 --reward edit --label-smoothing 0.1",
        "tilted": "",
        "tilted-token": "--label-smoothing 0.1",
        "model": "--alpha 0.9 --tau 0.1 --reward hamming",
    }.items()
}
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
PRECISIONS = ["--fp16", "--amp", "--memory-efficient-fp16"]
TWO_PROCESSES = ["torchrun", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
GLOO = ["--distributed-backend", "gloo", "--ddp-backend", "legacy_ddp"]
_FORKED = {f"fairseq-{name}" for name in ("preprocess", "train", "validate", "generate")}


def on(device):
    """fairseq's flags for the CPU, or for one GPU: by default it takes all that it sees."""
    return ["--cpu"] if device == "cpu" else ["--distributed-world-size", "1"]


def run(*command, check=True, env=None, **options):
    """Run a command of this environment. stderr is merged into `.stdout` unless redirected."""
    environment = {
        **os.environ,
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        **(env or {}),
    }
    words = [str(word) for word in command]
    if words[0] in _FORKED and not env and set(options) <= {"cwd"}:
        done = run_forked([str(BIN / words[0]), *words[1:]], environment, options.get("cwd"), 600)
    else:
        options = {"stderr": subprocess.STDOUT, "timeout": 600, "encoding": "utf-8", **options}
        done = subprocess.run(words, stdout=subprocess.PIPE, env=environment, **options)
    if check and done.returncode != 0:
        pytest.fail(f"{' '.join(words)} exited with {done.returncode}:\n{done.stdout[-6000:]}")
    return done


def train(data, save_dir, *flags, processes=1, device="cpu", **options):
    """The real fairseq-train with JSON logs, started outside the checkout."""
    launcher = [*TWO_PROCESSES, BIN / "fairseq-train"] if processes == 2 else ["fairseq-train"]
    flags = [*flags, *(GLOO if processes == 2 else []), *on(device)]
    common = ["--save-dir", save_dir, "--log-format", "json", "--num-workers", "0"]
    return run(*launcher, data, *common, *flags, **{"cwd": data, **options})


def generate(data, checkpoint, *flags, **options):
    """The real fairseq-generate with our task, started outside the checkout."""
    command = ["fairseq-generate", data, *TASK, "--path", checkpoint, "--num-workers", "0"]
    return run(*command, *flags, **{"cwd": data, **options})


def binarise(text, out, *flags):
    """fairseq-preprocess on text/{train,valid,test}.{de,en}."""
    splits = [f"--{split}pref={text / split}" for split in ("train", "valid", "test")]
    run("fairseq-preprocess", "-s", "de", "-t", "en", *splits, "--destdir", out, *flags)
    return out


def logged(output, tag):
    """The JSON records of one tag (train_inner, train or valid), as numbers."""
    records = [line.split(" | ", 3) for line in output.splitlines() if f" | {tag} | {{" in line]
    return [
        {name.removeprefix(f"{tag}_"): float(value) for name, value in json.loads(text).items()}
        for *_, text in records
    ]


def hypotheses(output):
    """fairseq-generate's translations, in the order of the sources."""
    rows = [line[2:].split("\t") for line in output.splitlines() if line.startswith("H-")]
    return [text for _, _, text in sorted(rows, key=lambda row: int(row[0]))]


def weights(checkpoint):
    """A checkpoint's parameters as one vector."""
    state = torch.load(checkpoint, map_location="cpu")["model"]
    return torch.cat([x.flatten() for name, x in state.items() if "_float_tensor" not in name])


def shared_data(name):
    """A real corpus from ../shared/data. It is not ours to ship, so skip where it is absent."""
    folder = ROOT.parent / "shared" / "data" / name
    if not folder.is_dir():
        pytest.skip(f"needs the corpus in {folder}")
    return folder
