"""Tells a table's heading from a pair of sentences."""

import functools
import re
from collections.abc import Callable, Sequence

from .languages import language_of

_ROLES = (
    {"source", "src", "input", "original"},
    {"target", "tgt", "trg", "output", "translation", "reference"},
)
_MOST_WORDS = 3  # in a column's name


@functools.lru_cache  # JSON Lines has the heading on every row.
def find_columns(names: tuple[str, ...], languages: tuple[str, str]) -> tuple[int, int] | None:
    """The source's and the target's column, if `names` is a heading that says which they are."""
    ways: list[tuple[Callable[[str], set[str]], Sequence[set[str]]]] = [  # the surest first
        (_as_code, [_as_code(lang) for lang in languages]),
        (_as_code, [{"source"}, {"target"}]),
        (_languages_in, [_languages_in(lang) for lang in languages]),
        (_as_code, _ROLES),
        (lambda name: set(_words(name)), _ROLES),
    ]
    for read, sides in ways:
        sources, targets = ([i for i, x in enumerate(names) if read(x) & side] for side in sides)
        if len(sources) == len(targets) == 1 and sources != targets:
            return sources[0], targets[0]
    return None


def names_two_languages(names: Sequence[str]) -> bool:
    """Only languages with a two-letter code count: most short words are some language's code."""
    labels = [name for name in names if re.fullmatch(r"\w\w([-_]\w+)?|\w{4,}", name)]
    return len({code for code in map(language_of, labels) if code and len(code) == 2}) > 1


def _as_code(name: str) -> set[str]:
    return {name.lower().replace("-", "_")}


def _words(name: str) -> list[str]:
    words = re.findall(r"[^\W_]+", name.lower())
    return words if len(words) <= _MOST_WORDS else []


def _languages_in(name: str) -> set[str]:
    """As in German, de-DE, text_de or Source (German)."""
    parts = re.split(r"[_()]", name) if _words(name) else []
    first = language_of(parts[0].strip()) if parts else None
    found = [first] if first and len(first) == 2 else (language_of(x.strip()) for x in parts)
    return set(filter(None, found))
