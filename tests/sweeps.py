"""Configs and made-up results for the tests of sweeps and reports."""

import json
import shlex
import time

from alphadm_fairseq.experiments.records import Plan, PlannedSystem, Result, Run

from .commands import LSTM, SGD

TRAIN = " ".join([*LSTM, *SGD, "--max-epoch 2 --num-workers 0 --cpu"])
SYSTEMS = '[systems.ml]\ntrain = "--alpha 0 --max-edit-ratio 0"\n'


def write_config(folder, data, systems=SYSTEMS, **keys):
    """A config of tiny runs. A key of None is left out."""
    generate = "--max-len-b 8 --num-workers 0"
    keys = {"data": str(data), "seeds": [1], "beams": [1], "splits": ["valid"]} | keys
    keys = {"train": TRAIN, "generate": generate} | keys
    lines = [f"{key} = {json.dumps(value)}\n" for key, value in keys.items() if value is not None]
    (folder / "sweep.toml").write_text("".join(lines) + systems, "utf-8")
    return folder / "sweep.toml"


def commands(output, program):
    """Those that a dry run printed, as words."""
    return [shlex.split(line) for line in output.splitlines() if line.startswith(program)]


def value(words, flag):
    return words[len(words) - words[::-1].index(flag)]


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def wait_for_an_epoch(sweep):
    """Until some run has saved its first."""
    wait_for(lambda: any(b"| train |" in x.read_bytes() for x in sweep.glob("runs/*/train.log")))


def made_up_sweep(folder, scores, baselines=None, alphas=None):
    """`scores` has each system's test BLEU at beam 1 by seed, with None for an unfinished run."""
    systems = []
    for number, (name, by_seed) in enumerate(scores.items()):
        runs = [Run(f"s{number}.seed{seed}.0", seed, "d") for seed in range(1, len(by_seed) + 1)]
        for run, bleu in zip(runs, by_seed, strict=True):
            if bleu is not None:
                updates = {"epoch": [1, 2, 3], "num_updates": [10, 20, 30]}
                curves = {
                    "train": {**updates, "alpha": [0, 0.1, 0.2], "ess": [0.9, None, 0.5]},
                    "valid": {**updates, "ppl": [90, 8 + run.seed, 9 + run.seed]},
                }
                scored = {"test": {"1": {"score": bleu, "signature": "tok:none"}}}
                result = Result([], [], "d", run.seed, {}, "CPU", 90, 20, scored, curves)
                result.save(run.result_path(folder))
        family, alpha = (alphas or {}).get(name, (name, None))
        systems.append(PlannedSystem(name, family, alpha, family, runs))
    plan = Plan(["test"], [1], baselines or list(scores)[:1], systems)
    plan.save(folder)
    return plan
