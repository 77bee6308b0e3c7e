"""Stock cross-entropy against our objectives, as in docs/performance.md.

Usage: python -m benchmarks.speed    (on an idle Linux machine)
"""

import argparse
import functools
import os
import platform
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch

from alphadm_fairseq.kernels import onednn

from . import corpus
from .runs import OURS, STOCK, median, print_row, side_by_side, speed_with_range

# The paper's model in stock flags, so that every system is given the same ones.
LSTM = """--arch lstm --encoder-bidirectional --encoder-embed-dim 256 --encoder-hidden-size 128
    --decoder-embed-dim 256 --decoder-hidden-size 256 --decoder-out-embed-dim 256
    --encoder-dropout-in 0 --encoder-dropout-out 0 --decoder-dropout-in 0 --decoder-dropout-out 0.3
    --optimizer sgd --lr 0.5 --sentence-avg --clip-norm 5 --batch-size 128"""
TRANSFORMER = "--arch transformer_iwslt_de_en --optimizer adam --lr 0.0001 --batch-size 128"
TINY_TRANSFORMER = "--arch transformer_tiny --optimizer adam --lr 0.0001 --batch-size 128"
PAPER_SIZES = (32_013, 22_826)
VIEWS = [*OURS, "--preset", "recommended"]
SYSTEMS = {
    "stock": STOCK,
    "α-DM": OURS,
    "two views": VIEWS,
    "two views, plain": [*VIEWS, "--plain-path"],  # the usual way: all logits, and autograd
}


class Case(NamedTuple):
    flags: str
    sizes: tuple[int, int]
    longest: int  # words in a sentence
    updates: int  # on the CPU
    systems: tuple[str, ...] = ("stock", "α-DM")


CASES = {
    "lstm": Case(LSTM, PAPER_SIZES, 50, 12, tuple(SYSTEMS)),
    "lstm-small": Case(LSTM, (500, 500), 6, 60),
    # The other paths would need more memory than most machines have.
    "lstm-10x": Case(LSTM, (PAPER_SIZES[0], 10 * PAPER_SIZES[1]), 50, 4, ("α-DM",)),
    "transformer": Case(TRANSFORMER, PAPER_SIZES, 50, 4, ("stock", "α-DM", "two views")),
    "transformer-small": Case(TINY_TRANSFORMER, (500, 500), 6, 100),
}
GPU_UPDATES = 100


def matrix_rate(device: str, dtype: torch.dtype) -> float:
    """FLOP/s of the fastest of ten large square products, by torch's library and by oneDNN."""
    size = 8192 if device == "cuda" else 2048
    matrix, times = torch.randn(size, size, device=device, dtype=dtype), []
    products: list[Callable[..., torch.Tensor]] = [torch.mm]
    if onednn.can_take(matrix):
        products.append(onednn.product)
    for product in 10 * products:
        start = time.perf_counter()
        product(matrix, matrix)[0, 0].item()
        times.append(time.perf_counter() - start)
    return 2 * size**3 / min(times)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text", type=Path, help="TEXT.de and TEXT.en (default: synthetic text)")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--updates", type=int, help="timed in each run (default: the case's own)")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    devices = ["cpu", "cuda", "cuda-fp16"]
    present = devices if torch.cuda.is_available() else ["cpu"]
    parser.add_argument("--devices", nargs="+", choices=devices, default=present)
    return parser.parse_args()


def report(args: argparse.Namespace, device: str, data: Callable[..., Path]) -> None:
    on_cpu, half = device == "cpu", device.endswith("fp16")
    rate = matrix_rate("cpu" if on_cpu else "cuda", torch.float16 if half else torch.float32)
    hardware = f"{torch.get_num_threads()} threads" if on_cpu else torch.cuda.get_device_name()
    print(f"\n{device} ({hardware}), {rate / 1e9:,.0f} GFLOP/s\n")
    columns = "case, system, tokens a second, × stock, of the limit, peak MB, step MB"
    print_row(*columns.split(", "), header=True)
    for name in args.cases:
        case = CASES[name]
        flags = case.flags.split() + ["--cpu"] * on_cpu + ["--fp16"] * half
        systems = {x: [*SYSTEMS[x], *flags] for x in case.systems if x in args.systems}
        updates = args.updates or (case.updates if on_cpu else GPU_UPDATES)
        runs = side_by_side(data(case.sizes, case.longest), systems, updates, args.repeats)
        stock = median(runs["stock"]).tokens_per_second if "stock" in runs else None
        for system, all_runs in runs.items():
            run = median(all_runs)
            print_row(
                name,
                system,
                speed_with_range(all_runs),
                f"{run.tokens_per_second / stock:.2f}" if stock else "",
                f"{run.flops_per_second / rate:.0%}",
                f"{run.peak_bytes / 1e6:,.0f}",
                f"{run.step_bytes / 1e6:,.0f}",
            )


def main() -> None:
    args = parse()
    print(f"Python {platform.python_version()}, torch {torch.__version__}, {os.cpu_count()} CPUs")
    with tempfile.TemporaryDirectory() as folder:

        @functools.cache
        def data(sizes: tuple[int, int], longest: int) -> Path:
            return corpus.build(Path(folder, f"{sizes[1]}-{longest}"), args.text, sizes, longest)

        for device in args.devices:
            report(args, device, data)


if __name__ == "__main__":
    main()
