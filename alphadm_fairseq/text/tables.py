"""A source and a target on each row of one file: tab-separated, ``|||``, CSV or JSON Lines."""

import csv
import json
import logging
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from .headings import find_columns, names_two_languages
from .reader import COMPRESSED, Text, clean

logger = logging.getLogger(__name__)

Rows = Iterator[tuple[int, list[str]]]  # a line's number, and its clean cells

_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_SEPARATORS = {"\t": "tabs", "|||": "|||", ";": "semicolons", ",": "commas"}
_SAMPLE = 100  # rows, from which the separator is told


def open_table(text: Text, languages: tuple[str, str]) -> Callable[[], Rows]:
    """A function that gives each row's source and target, as often as it is called."""
    suffixes = [x.lower() for x in Path(text.name).suffixes if x not in COMPRESSED]
    if suffixes[-1:] in ([".jsonl"], [".ndjson"], [".json"]):
        return partial(_json_rows, text, languages)
    separators = list(_SEPARATORS) if suffixes[-1:] == [".csv"] else ["\t", "|||"]
    tables = [_Delimited(text, separator, languages) for separator in separators]
    return max(tables, key=_Delimited.fit).open()


def _lines(text: Text) -> Iterator[str]:
    return islice(text.uncleaned(), text.filled)


def _json_rows(text: Text, languages: tuple[str, str]) -> Rows:
    """The keys are a heading. Hugging Face's data sets have them under ``translation``."""
    for number, line in enumerate(_lines(text), 1):
        if not clean(line):
            yield number, ["", ""]
            continue
        try:
            record = json.loads(line.lstrip("\ufeff"))
            if isinstance(record.get("translation"), dict):
                record = record["translation"]
            values = list(record.values())
            source, target = (values[i] for i in find_columns(tuple(record), languages) or ())
            cells = [clean("" if cell is None else cell) for cell in (source, target)]
            "".join(cells).encode()  # JSON can spell half of a surrogate pair.
        except (ValueError, TypeError, AttributeError) as error:
            example = json.dumps(dict.fromkeys(languages, "text"))
            raise text.error(number, f"expected one JSON object a line, as in {example}") from error
        yield number, cells


class _Delimited:
    """Two columns, or any number under a heading that names the two."""

    def __init__(self, text: Text, separator: str, languages: tuple[str, str]) -> None:
        self._text, self._separator, self._languages = text, separator, languages
        self._is_csv = separator in ";,"
        self._sample = list(islice(self._cells(strict=False), _SAMPLE))
        # The first row with two cells of text may be a heading. Any row above it is then a title.
        rows = (row for row in self._sample if sum(map(bool, row[1])) >= 2)
        self._first, cells = next(rows, (0, []))
        self._names = tuple(cell.strip('"') for cell in cells)
        self._named = find_columns(self._names, languages)

    def fit(self) -> tuple[bool, int, int]:
        """How well the separator suits the file."""
        widths = [sum(map(bool, cells)) for _, cells in self._sample]
        return self._named is not None, widths.count(2), sum(width > 1 for width in widths)

    def open(self) -> Callable[[], Rows]:
        if not self._named and names_two_languages(self._names):
            raise self._text.error(
                self._first,
                f"the heading does not say which columns are {' and '.join(self._languages)}; "
                "check -s and -t, or name the two columns source and target",
            )
        if self._named and self._first > 1:
            logger.warning(
                "%s has its heading on line %d; the lines above it are left out",
                *(self._text.name, self._first),
            )
        return self._unquoted if not self._is_csv and self._is_quoted() else self._rows

    def _cells(self, strict: bool = True) -> Rows:
        if not self._is_csv:
            for number, line in enumerate(_lines(self._text), 1):
                yield number, [clean(cell) for cell in line.split(self._separator)]
            return
        lines = (f"{clean(line)}\n" for line in _lines(self._text))
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=strict)
        number = 1
        try:
            for cells in reader:
                yield number, [clean(cell) for cell in cells]
                number = reader.line_num + 1
        except csv.Error as error:
            if strict:
                raise self._text.error(
                    number, f"not CSV ({error}); enclose the cell in quotes, and double its own"
                ) from error

    def _rows(self) -> Rows:
        columns = self._named or (0, 1)
        width = max(i for i, name in enumerate(self._names, 1) if name) if self._named else 2
        for number, cells in self._cells():
            if self._named and number <= self._first:
                continue
            if not any(cells):
                yield number, ["", ""]
            elif len(cells) > max(columns) and not any(cells[width:]):
                yield number, [cells[column] for column in columns]
            elif not self._first:
                raise self._text.error(
                    number,
                    "found 1 column; separate the two sides by a tab or |||, end the name in .csv "
                    "or .jsonl if it is such a file, or give the prefix P of two files, "
                    + " and ".join(f"P.{lang}" for lang in self._languages),
                )
            else:
                raise self._text.error(
                    number,
                    f"expected {width} columns with {_SEPARATORS[self._separator]} between them, "
                    f"but found {len(cells)}; correct the line, or name the columns in a heading "
                    "(source, target and any others)",
                )

    def _is_quoted(self) -> bool:
        """Whether quotes are a spreadsheet's: all in its form, and some doubled or on all cells."""
        cells = enclosed = 0
        well_formed, doubled = True, False
        for cell in (cell for _, row in self._rows() for cell in row if cell):
            quoted = _QUOTED.fullmatch(cell) is not None
            cells, enclosed = cells + 1, enclosed + quoted
            well_formed &= quoted or '"' not in cell
            doubled |= '""' in cell
        if well_formed and 0 < enclosed < cells and not doubled:
            logger.warning(
                "%s has quotes around %d of its %d cells, and they are kept as text; "
                "if a spreadsheet added them, export it as CSV",
                *(self._text.name, enclosed, cells),
            )
        return well_formed and (doubled or enclosed == cells)

    def _unquoted(self) -> Rows:
        for number, cells in self._rows():
            yield number, [x[1:-1].replace('""', '"').strip() if x[:1] == '"' else x for x in cells]
