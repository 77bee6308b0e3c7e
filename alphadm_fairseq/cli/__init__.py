"""The ``alphadm`` command: argument parsing and printing.

A subcommand is a module with ``add_arguments(parser)`` and ``run(args)``, whose docstring is its
help, and one line in the table below.
"""

import argparse
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from ..corpus.errors import InputError
from . import export, prepare, prepare_iwslt14, report, score, sweep, translate

COMMANDS = {
    "prepare": prepare,
    "prepare-iwslt14": prepare_iwslt14,
    "translate": translate,
    "score": score,
    "sweep": sweep,
    "report": report,
    "export": export,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def _build_parser() -> argparse.ArgumentParser:
    # No abbreviations: a flag added later would break the scripts that use them.
    parser = _Parser(prog="alphadm", description="From raw text to BLEU.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"alphadm {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        about = module.__doc__
        module.add_arguments(
            commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        )
    return parser


def _log_only_warnings(name: str) -> None:
    # Importing fairseq has set up logging, so basicConfig would change nothing.
    logging.root.setLevel(logging.WARNING)
    for handler in logging.root.handlers:
        if type(handler) is logging.StreamHandler:
            handler.setFormatter(logging.Formatter(f"{name}: warning: %(message)s"))


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    args = _build_parser().parse_args(argv)
    name = f"alphadm {args.command}"
    _log_only_warnings(name)
    # A scheduler's SIGTERM must unwind as Ctrl-C does, so that partial output is removed.
    previous = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        COMMANDS[args.command].run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as in `alphadm translate ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (InputError, OSError) as error:
        print(f"{name}: error: {error}", file=sys.stderr)
        return 1
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 0
