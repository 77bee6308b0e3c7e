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
    """A source, a tab and a target on each line, as a script or a spreadsheet writes them.

    Under a heading that names the two, they can stand in any columns.
    """

    def __init__(self, text: Text, source_lang: str, target_lang: str) -> None:
        text.require_text()
        self._text = text
        self._columns, self._width, self._skipped = (0, 1), 2, 0
        self._find_heading((source_lang.lower(), target_lang.lower()), ("source", "target"))
        if not len(self):
            raise InputError(f"{text.name} has a heading and 0 pairs; check the file")
        self._quoted = self._is_quoted()

    def __len__(self) -> int:
        return self._text.filled - self._skipped

    def __iter__(self) -> Iterator[Pair]:
        for number, cells in enumerate(self._rows(), self._skipped + 1):
            yield Pair(number, *map(self._unquote, cells))

    def _cells(self) -> Iterator[tuple[int, list[str]]]:
        for number, line in enumerate(islice(self._text.uncleaned(), self._text.filled), 1):
            yield number, [clean(cell) for cell in line.split("\t")]

    def _find_heading(self, *headings: tuple[str, str]) -> None:
        """The first row with two cells of text may be one. Any row above it is then a title."""
        rows = (row for row in self._cells() if sum(map(bool, row[1])) >= 2)
        number, cells = next(rows, (0, []))
        names = [cell.strip('"').lower() for cell in cells]
        for source, target in headings:
            if source in names and target in names:
                self._columns = names.index(source), names.index(target)
                self._width = max(i for i, name in enumerate(names, 1) if name)
                self._skipped = number
        if self._skipped > 1:
            logger.warning(
                "%s has its heading on line %d; the lines above it are left out",
                *(self._text.name, number),
            )

    def _rows(self) -> Iterator[list[str]]:
        """The source and the target of each row below the heading."""
        for number, cells in islice(self._cells(), self._skipped, None):
            if not any(cells):
                yield ["", ""]
            elif len(cells) >= self._width and not any(cells[self._width :]):
                yield [cells[column] for column in self._columns]
            else:
                raise self._text.error(
                    number,
                    f"expected {self._width} columns with tabs between them, but found "
                    f"{len(cells)}; mend the line, name the columns in a heading (source, target "
                    "and any others), or give the prefix of two files, one for each language",
                )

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
