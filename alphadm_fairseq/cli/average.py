"""Average the last or the best checkpoints of a run."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..common.errors import require
from .arguments import positive


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="RUN_FOLDER", help="the --save-dir of fairseq-train")
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--last", type=positive, metavar="N", help="the newest N")
    which.add_argument("--best", type=positive, metavar="N", help="the best N in validation")
    add("--output", type=Path, required=True, metavar="FILE", help="such as average.pt")
    add("--overwrite", action="store_true", help="replace FILE if it exists")


def run(args: Namespace) -> None:
    from ..checkpoints.average import average, choose

    require(
        args.overwrite or not args.output.exists(),
        f"{args.output} exists; name another file, or give --overwrite to replace it",
    )
    paths = choose(args.folder, args.last or args.best, best=bool(args.best))
    average(paths, args.output)
    print(f"wrote {args.output}, the mean of {', '.join(path.name for path in paths)}")
