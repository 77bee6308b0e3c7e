"""Argument types and flags that several subcommands share."""

import codecs
import math
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path

from ..common.processes import available_cores


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected a whole number of 1 or more, but got '{text}'")
    return int(text)


def at_least(lowest: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not lowest <= float(text) < math.inf:
            raise ArgumentTypeError(f"expected a finite number of {lowest:g} or more, not {text}")
        return float(text)

    return number


def _encoding(text: str) -> str:
    try:
        "a".encode(text)  # unlike lookup, refuses codecs that are not for text
    except (LookupError, ValueError):
        raise ArgumentTypeError(f"'{text}' is not an encoding, as windows-1252 is") from None
    return codecs.lookup(text).name


def add_encoding(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--encoding",
        type=_encoding,
        help="of files that are not UTF-8 and have no byte-order mark, such as windows-1252",
    )


def add_output(parser: ArgumentParser) -> None:
    """The flags of the commands that make a data folder."""
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="the data folder to make")
    add("--overwrite", action="store_true", help="replace DIR; its dictionaries go to DIR.old-N")
    add("--bpe", type=positive, metavar="N", help="split words with N merges, learnt jointly")
    add("--joined-dictionary", action="store_true", help="one vocabulary, for shared embeddings")
    add(
        "--workers",
        type=positive,
        default=min(available_cores(), 8),
        metavar="N",
        help="processes that tokenise (default: one a core, up to 8)",
    )
