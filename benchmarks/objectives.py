"""Each objective's cost a step, relative to stock cross-entropy, as in docs/method.md.

Usage: python -m benchmarks.objectives DATA CHECKPOINT [FLAGS OF fairseq-train]

The flags name the model, the optimizer and the batch. Every run starts from CHECKPOINT, since the
cost of sampling from a model depends on the lengths that it writes.
"""

import argparse
from pathlib import Path

from .runs import OURS, STOCK, median, print_row, side_by_side, speed_with_range

OBJECTIVES = [
    "--alpha 0 --max-edit-ratio 0",
    "--proposal hamming",
    "--weighting source",
    "--proposal payoff-hamming",
    "--proposal payoff-edit",
    "--proposal tilted",
    "--proposal tilted-token",
    "--proposal model",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", type=Path)
    parser.add_argument("checkpoint")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--updates", type=int, default=30, help="timed in each run")
    args, flags = parser.parse_known_args()
    flags += ["--finetune-from-model", args.checkpoint]
    systems = {"stock": STOCK} | {name: [*OURS, *name.split()] for name in OBJECTIVES}
    systems = {name: [*own, *flags] for name, own in systems.items()}
    runs = side_by_side(args.data, systems, args.updates, args.repeats)
    stock = median(runs["stock"]).tokens_per_second
    print_row("flags", "reference tokens a second", "cost", header=True)
    for name, all_runs in runs.items():
        cost = stock / median(all_runs).tokens_per_second
        print_row(f"`{name}`", speed_with_range(all_runs), f"{cost:.2f}")


if __name__ == "__main__":
    main()
