"""Times real fairseq-train processes, in turn and repeatedly."""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

STOCK = ["--task", "translation", "--criterion", "cross_entropy"]
OURS = ["--task", "raml_augmented_translation", "--criterion", "alpha_divergence"]


class Run(NamedTuple):
    tokens_per_second: float  # of the references, whatever was sampled
    flops_per_second: float
    peak_bytes: float
    step_bytes: float  # the peak, less what was in use before the first update


def train(data: Path, flags: Sequence[str], updates: int) -> Run:
    """The time is all that passes between the end of the warm-up and that of the last update."""
    warm_up = 2 if "--cpu" in flags else 20  # A GPU's libraries load and tune as shapes come.
    command = [Path(sys.executable).with_name("fairseq-train"), data, *flags]
    command += ["--user-dir", Path(__file__).with_name("probe"), "--max-update", warm_up + updates]
    command += "--no-save --disable-validation --no-progress-bar --distributed-world-size 1".split()
    with tempfile.TemporaryDirectory() as unused:
        words = [*map(str, command), "--save-dir", unused]
        done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr[-3000:]}")
    records = [json.loads(x[6:]) for x in done.stdout.splitlines() if x.startswith("probe ")]
    start, timed, end = records[-updates - 1], records[-updates:], records[-1]
    seconds = end["clock"] - start["clock"]
    return Run(
        sum(record["tokens"] for record in timed) / seconds,
        sum(record["flops"] for record in timed) / seconds,
        end["memory_peak"],
        end["memory_peak"] - records[0]["memory_before"],
    )


def side_by_side(
    data: Path, systems: Mapping[str, Sequence[str]], updates: int, repeats: int
) -> dict[str, list[Run]]:
    """Alternates the systems, so that a change in the machine's speed reaches them all."""
    runs: dict[str, list[Run]] = {name: [] for name in systems}
    for _ in range(repeats):
        for name, flags in systems.items():
            runs[name].append(train(data, flags, updates))
    return runs


def median(runs: Sequence[Run]) -> Run:
    return Run(*map(statistics.median, zip(*runs, strict=True)))


def speed_with_range(runs: Sequence[Run]) -> str:
    speeds = [run.tokens_per_second for run in runs]
    return f"{statistics.median(speeds):,.0f} ({min(speeds):,.0f} to {max(speeds):,.0f})"


def print_row(*cells: object, header: bool = False) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    if header:
        print("|---" * len(cells) + "|")
