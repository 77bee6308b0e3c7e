"""Sentence pairs, from two aligned files or one tab-separated file."""

import logging
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Protocol

from .errors import InputError
from .reader import Text, clean

logger = logging.getLogger(__name__)

_QUOTED = re.compile(r'"(?:[^"]|"")*"')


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
            raise InputError(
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


class Table:
    """A source, a tab and a target on each line, as a script or a spreadsheet writes them."""

    def __init__(self, text: Text, source_lang: str, target_lang: str) -> None:
        text.require_text()
        self._text = text
        self._quoted = self._is_quoted()
        first = [self._unquote(cell).lower() for cell in next(self._rows())]
        headings = [source_lang.lower(), target_lang.lower()], ["source", "target"]
        self._swapped = first[::-1] in headings
        self._heading = int(first in headings or self._swapped)
        if not len(self):
            raise InputError(f"{text.name} has a heading and 0 pairs; check the file")

    def __len__(self) -> int:
        return self._text.filled - self._heading

    def __iter__(self) -> Iterator[Pair]:
        for number, cells in islice(enumerate(self._rows(), 1), self._heading, None):
            yield Pair(number, *map(self._unquote, cells[::-1] if self._swapped else cells))

    def _rows(self) -> Iterator[list[str]]:
        for number, line in enumerate(islice(self._text.uncleaned(), self._text.filled), 1):
            cells = [clean(cell) for cell in line.split("\t")]
            if any(cells[2:]) or (len(cells) == 1 and cells[0]):
                raise self._text.error(
                    number,
                    f"expected a source, one tab and a target, but found {len(cells) - 1} tabs; "
                    "mend the line, or give the prefix of two files, one for each language",
                )
            yield [*cells, ""][:2]

    def _is_quoted(self) -> bool:
        """Whether quotes are a spreadsheet's: all in its form, and some doubled or on all cells."""
        cells = enclosed = 0
        well_formed, doubled = True, False
        for cell in (cell for row in self._rows() for cell in row if cell):
            quoted = _QUOTED.fullmatch(cell) is not None
            cells, enclosed = cells + 1, enclosed + quoted
            well_formed &= quoted or '"' not in cell
            doubled |= '""' in cell
        if well_formed and 0 < enclosed < cells and not doubled:
            logger.warning(
                "%s has quotes around %d of its %d cells, and they are kept as text; "
                "if a spreadsheet added them, export it with quotes on all cells or on none",
                *(self._text.name, enclosed, cells),
            )
        return well_formed and (doubled or enclosed == cells)

    def _unquote(self, cell: str) -> str:
        if self._quoted and cell.startswith('"'):
            return cell[1:-1].replace('""', '"').strip()
        return cell


def open_pairs(prefix: Path, source_lang: str, target_lang: str, encoding: str | None) -> Pairs:
    """PREFIX.LANG or PREFIX.LANG.gz for each language, or else the tab-separated file PREFIX."""
    source, target = (_side(prefix, lang) for lang in (source_lang, target_lang))
    if source.exists() or target.exists():
        return TwoFiles(Text(source, encoding), Text(target, encoding))
    if prefix.exists() and not prefix.is_dir():
        return Table(Text(prefix, encoding), source_lang, target_lang)
    raise InputError(
        f"found neither {source} and {target} (plain or .gz) nor a tab-separated file {prefix}; "
        "check the name"
    )


def _side(prefix: Path, lang: str) -> Path:
    plain, zipped = Path(f"{prefix}.{lang}"), Path(f"{prefix}.{lang}.gz")
    return zipped if zipped.exists() and not plain.exists() else plain
