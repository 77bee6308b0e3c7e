"""Sentence pairs, from two aligned files or one table."""

import logging
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Protocol

from ..common.errors import UserError
from .reader import COMPRESSED, Text
from .scripts import is_unsegmented
from .tables import open_table

logger = logging.getLogger(__name__)

_ENDINGS = [text + packed for text in ("", ".txt") for packed in ("", *COMPRESSED)]
_SAMPLE = 1000  # pairs, from which a side's script is told


class Pair(NamedTuple):
    line: int
    source: str
    target: str


class Pairs(Protocol):
    """Pairs that can be counted before they are read."""

    def __iter__(self) -> Iterator[Pair]: ...

    def __len__(self) -> int: ...


class TwoFiles:
    """Line i of one file with line i of the other. Blank lines at the end of both are left out."""

    def __init__(self, source: Text, target: Text) -> None:
        self._source, self._target = source, target
        source.require_text()
        target.require_text()
        if source.filled != target.filled and source.lines != target.lines:
            raise UserError(
                f"{source.name} has {source.filled:,} lines, but {target.name} has "
                f"{target.filled:,}; line i of one must go with line i of the other"
            )
        short, long = sorted((source, target), key=lambda text: text.filled)
        if short.filled < long.filled:  # A lost line and a spare blank one look just the same.
            logger.warning(
                "%s is blank after line %d, but %s has text up to line %d; "
                "check that no line is missing, which would shift all later pairs",
                *(short.name, short.filled, long.name, long.filled),
            )

    def __len__(self) -> int:
        return max(self._source.filled, self._target.filled)

    def __iter__(self) -> Iterator[Pair]:
        return map(Pair, range(1, len(self) + 1), self._source, self._target)


class OneFile:
    """The rows of a table, all checked when it is opened."""

    def __init__(self, text: Text, languages: tuple[str, str]) -> None:
        text.require_text()
        self._rows = open_table(text, languages)
        self._length = sum(1 for _ in self._rows())
        if not self._length:
            raise UserError(f"{text.name} has a heading and 0 pairs; check the file")

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Pair]:
        return (Pair(number, *cells) for number, cells in self._rows())


def open_pairs(
    prefix: Path, source_lang: str, target_lang: str, encoding: str | None, needs_words: bool = True
) -> Pairs:
    """The files PREFIX.LANG, with any of the usual endings, or else the table PREFIX."""
    languages = source_lang, target_lang
    pairs = _find(prefix, languages, encoding)
    if all(pair.source == pair.target for pair in pairs):
        raise UserError(
            f"{prefix} has the same text as {source_lang} and as {target_lang}; "
            "check whether one side was copied over the other"
        )
    _, *sides = zip(*islice(pairs, _SAMPLE), strict=True)
    for lang, lines in zip(languages, sides, strict=True):
        if needs_words and is_unsegmented(lines):
            raise UserError(
                f"the {lang} side of {prefix} has no spaces between its words; give "
                "--subwords sentencepiece, or split it first with a word segmenter"
            )
    return pairs


def _find(prefix: Path, languages: tuple[str, str], encoding: str | None) -> Pairs:
    source, target = (_side(prefix, lang) for lang in languages)
    if source.exists() or target.exists():
        return TwoFiles(Text(source, encoding), Text(target, encoding))
    side = re.fullmatch(rf"(.+)\.({'|'.join(languages)})({'|'.join(_ENDINGS)})", str(prefix))
    if side and all(_side(Path(side[1]), lang).exists() for lang in languages):
        raise UserError(f"{prefix} is one language's file; give the prefix of both, {side[1]}")
    if prefix.exists() and not prefix.is_dir():
        return OneFile(Text(prefix, encoding), languages)
    raise UserError(
        f"found neither {source} and {target} (also with .txt, or compressed) nor a table "
        f"{prefix}; check the name"
    )


def _side(prefix: Path, lang: str) -> Path:
    paths = [Path(f"{prefix}.{lang}{ending}") for ending in _ENDINGS]
    return next(filter(Path.exists, paths), paths[0])
