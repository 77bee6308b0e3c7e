"""The ``alphadm`` command: argument parsing and printing.

A subcommand is a module with ``add_arguments(parser)`` and ``run(args)``, whose docstring is its
help, and one line in the table below. ``run`` imports what is slow to load.
"""

import argparse
import io
import logging
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from .. import __version__
from ..common.errors import UserError, writing
from ..common.processes import STOP_SIGNALS
from . import average, export, prepare, prepare_iwslt14, report, score, sweep, translate

COMMANDS = {
    "prepare": prepare,
    "prepare-iwslt14": prepare_iwslt14,
    "average": average,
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
    logging.basicConfig()  # before fairseq does, which would log everything
    logging.root.setLevel(logging.WARNING)
    for handler in logging.root.handlers:
        if type(handler) is logging.StreamHandler:
            handler.setFormatter(logging.Formatter(f"{name}: warning: %(message)s"))


@contextmanager
def _stoppable() -> Iterator[None]:
    """A scheduler's SIGTERM and a closed terminal unwind as Ctrl-C does, removing partial output.

    The command then ends with the signal's status, whatever error a library has made of it.
    """
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        if number == signal.SIGINT:
            raise KeyboardInterrupt
        if len(received) == 1:  # A closed terminal sends two, and the clean-up must finish.
            sys.exit(128 + number)

    previous = {
        number: signal.signal(number, stop)
        for number in STOP_SIGNALS
        if signal.getsignal(number) != signal.SIG_IGN  # as under nohup
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if received:
            sys.exit(128 + received[0])


def _flush() -> None:
    try:
        with writing("standard output"):
            sys.stdout.flush()
    except (UserError, BrokenPipeError):  # Python would try again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    args = _build_parser().parse_args(argv)
    name = f"alphadm {args.command}"
    _log_only_warnings(name)
    try:
        with _stoppable():
            try:
                COMMANDS[args.command].run(args)
            finally:
                _flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as in `alphadm translate ... | head`
        return 128 + signal.SIGPIPE
    except (UserError, OSError) as error:
        print(UserError(error).line(name), file=sys.stderr)
        return 1
    return 0
