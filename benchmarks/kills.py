"""Kills one training run with SIGKILL at seeded random moments, and compares it with a whole one.

After each kill the same command is run again. It passes, with exit status 0, only if all the kills
hit a live run and the two folders end with the same checkpoints, bit for bit in their weights.

A moment is a number of log lines after the run begins to load, and then a delay of up to 20 ms. So
kills fall in loading, training, validation and saving, and none in Python's start-up.
"""

import argparse
import collections
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

from alphadm_fairseq.corpus import demo

BIN = Path(sys.executable).parent
FLAGS = """--user-dir alphadm_fairseq --criterion alpha_divergence --alpha-anneal-step 0.02
    --arch lstm_alphadm_iwslt14 --encoder-embed-dim 32 --encoder-hidden-size 16
    --decoder-embed-dim 32 --decoder-hidden-size 32 --optimizer adam --lr 0.05
    --lr-scheduler dev_decay --lr-floor 0.001 --batch-size 16 --save-interval-updates 2
    --keep-interval-updates 2 --keep-last-epochs 2 --log-interval 1 --log-format simple
    --cpu --num-workers 0""".split()
PAIRS = {"train": 72, "valid": 16, "test": 1}
MOST_LINES = 40  # between a start and its kill: about an epoch
# The last log line before a kill, and what the run was then doing.
PHASES = {
    "Preparing to load": "loading",
    "Loaded checkpoint": "loading",
    "begin training": "training",
    "train_inner": "training",
    "end of epoch": "training",
    "begin validation": "validating",
    "Preparing to save": "saving",
    "Saved checkpoint": "training",
}


def start(command: list[str]) -> subprocess.Popen[str]:
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "PYTHONUNBUFFERED": "1"}
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment
    )


def finish(command: list[str]) -> None:
    process = start(command)
    output, _ = process.communicate()
    if process.returncode:
        sys.exit(f"{output[-3000:]}\n{command[0]} exited with {process.returncode}")


def kill(command: list[str], lines: int, delay: float) -> str:
    """Start `command`, kill it at that moment, and return what it was doing."""
    with start(command) as process:
        assert process.stdout is not None
        log: list[str] = []
        for line in process.stdout:
            if log or "Preparing to load" in line:
                log.append(line)
            if len(log) > lines:
                break
        time.sleep(delay)
        process.kill()
        log += process.stdout
    if process.returncode != -signal.SIGKILL:
        sys.exit(f"{''.join(log[-20:])}\nthe run ended with {process.returncode} before its kill")
    return next(phase for line in reversed(log) for mark, phase in PHASES.items() if mark in line)


def checkpoints(folder: Path) -> dict[str, dict[str, bytes]]:
    return {
        path.name: {name: x.numpy().tobytes() for name, x in torch.load(path)["model"].items()}
        for path in sorted(folder.iterdir())
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    rng = random.Random(args.seed)
    with tempfile.TemporaryDirectory() as scratch:
        text, data, whole, killed = (Path(scratch, x) for x in ("text", "data", "whole", "killed"))
        demo.write(text, PAIRS)
        splits = [f"--{split}pref={text / split}" for split in PAIRS]
        finish([str(BIN / "fairseq-preprocess"), "-s=de", "-t=en", *splits, f"--destdir={data}"])
        train = [str(BIN / "fairseq-train"), str(data), *FLAGS, f"--max-epoch={args.kills + 2}"]
        finish([*train, f"--save-dir={whole}"])

        train.append(f"--save-dir={killed}")
        phases: collections.Counter[str] = collections.Counter()
        for number in range(1, args.kills + 1):
            phase = kill(train, rng.randrange(MOST_LINES), rng.uniform(0, 0.02))
            phases[phase] += 1
            partial = "".join(f", leaving {path.name}" for path in killed.glob("*.tmp"))
            print(f"kill {number}: while {phase}{partial}", flush=True)
        finish(train)

        expected, got = checkpoints(whole), checkpoints(killed)
        print(", ".join(f"{count} while {phase}" for phase, count in phases.most_common()))
        if wrong := sorted(x for x in expected | got if expected.get(x) != got.get(x)):
            sys.exit(f"FAILED: these differ from the unbroken run's: {', '.join(wrong)}")
        print(f"all {len(got)} checkpoints have the unbroken run's weights: {', '.join(got)}")


if __name__ == "__main__":
    main()
