"""How the time and memory of `alphadm prepare` grow with the text. Run it on an idle machine.

It prepares a corpus once, then repeated (more lines, the same words), then repeated with new
words in every copy. Time is also given less the command's start-up, which would flatter the ratio.
Memory is the peak resident size of the largest process.
"""

import argparse
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ALPHADM = Path(sys.executable).with_name("alphadm")
LONG_WORD = re.compile(r"\w{7,}")


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run(*arguments: object) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen([ALPHADM, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"alphadm exited with {process.returncode}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(time.perf_counter() - start, usage.ru_maxrss * unit / 1e6)


def median_cost(runs: int, *arguments: object) -> Cost:
    return Cost(*map(statistics.median, zip(*(run(*arguments) for _ in range(runs)), strict=True)))


def repeat(source: Path, target: Path, times: int, new_words: bool) -> None:
    text = source.read_text(encoding="utf-8").rstrip("\n") + "\n"
    with target.open("w", encoding="utf-8") as file:
        for copy in range(times):
            file.write(LONG_WORD.sub(rf"\g<0>{copy}", text) if new_words and copy else text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with raw {train,valid}.{de,en}")
    parser.add_argument("--times", type=int, default=10, help="copies of the training text")
    parser.add_argument("--runs", type=int, default=3, help="of each row; the median is given")
    args = parser.parse_args()
    for file in ("train.de", "train.en", "valid.de", "valid.en"):
        if not (args.corpus / file).is_file():
            parser.error(f"{args.corpus} has no {file}")

    print(f"{platform.platform()}, Python {platform.python_version()}, {os.cpu_count()} cores\n")
    print("| text | seconds | ratio | ratio less start-up | peak MB | MB above start-up |")
    print("|---|---|---|---|---|---|")
    idle = median_cost(args.runs, "--version")
    print(f"| start-up alone | {idle.seconds:.1f} | | | {idle.megabytes:.0f} | |")
    cases = {
        "once": (1, False),
        f"{args.times} times": (args.times, False),
        f"{args.times} times, with new words": (args.times, True),
    }
    once = None
    for name, (times, new_words) in cases.items():
        with tempfile.TemporaryDirectory() as scratch:
            for lang in ("de", "en"):
                file = f"train.{lang}"
                repeat(args.corpus / file, Path(scratch, file), times, new_words)
            cost = median_cost(
                args.runs,
                *("prepare", "-s", "de", "-t", "en", "--train", Path(scratch, "train")),
                *("--valid", args.corpus / "valid", "--out", Path(scratch, "data"), "--overwrite"),
            )
        once = once or cost
        net = (cost.seconds - idle.seconds) / (once.seconds - idle.seconds)
        print(
            f"| {name} | {cost.seconds:.1f} | {cost.seconds / once.seconds:.1f} | {net:.1f} "
            f"| {cost.megabytes:.0f} | {cost.megabytes - idle.megabytes:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
