"""Checks flags as soon as fairseq has parsed them, before any data is read or worker started."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

from ..objective.settings import SettingsError


def after_parsing(parser: ArgumentParser, finish: Callable[[Namespace], object]) -> None:
    """Pass the result of `parser` to `finish`, and report a SettingsError as a usage error."""
    parse = parser.parse_known_args

    def parse_and_finish(*args: Any, **kwargs: Any) -> tuple[Namespace, list[str]]:
        parsed, rest = parse(*args, **kwargs)
        try:
            finish(parsed)
        except SettingsError as error:
            # Not parser.error, which would bury the message under a hundred lines of usage.
            parser.exit(2, f"{parser.prog}: error: {error}\n")
        return parsed, rest

    parser.parse_known_args = parse_and_finish  # type: ignore[method-assign, assignment]
