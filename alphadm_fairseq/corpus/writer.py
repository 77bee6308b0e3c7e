"""The text files of a prepared folder, which each stage writes for the next."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, TextIO

from ..text.manifest import Processing
from ..text.stored import text_path

DROPPED = "dropped.jsonl"  # In a table, a spreadsheet would take = and " in the text as syntax.


class Row(NamedTuple):
    """No field has a tab or a line end: the reader has turned them into spaces."""

    line: str
    source: str
    target: str
    source_words: str
    target_words: str


def create(path: Path) -> TextIO:
    path.parent.mkdir(exist_ok=True)
    return path.open("w", encoding="utf-8", newline="\n")


def read_lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8", newline="\n") as file:
        yield from (line[:-1] for line in file)


class TextWriter(ExitStack):
    """Writes each pair to the text files of its split, or to the list of dropped pairs."""

    def __init__(self, folder: Path, processing: Processing) -> None:
        super().__init__()
        self.kept: Counter[str] = Counter()
        self.dropped: Counter[str] = Counter()
        self._folder, self._languages = folder, processing.languages
        self._files: dict[str, list[TextIO]] = {}
        self._dropped = self.enter_context(create(folder / DROPPED))

    def keep(self, split: str, row: Row) -> None:
        if split not in self._files:
            self._files[split] = [
                self.enter_context(create(text_path(self._folder, split, lang, form)))
                for form in ("raw", "tok")
                for lang in self._languages
            ]
        for file, text in zip(self._files[split], row[1:], strict=True):
            file.write(text + "\n")
        self.kept[split] += 1

    def drop(self, reason: str, row: Row) -> None:
        pair = {"line": int(row.line), "reason": reason, "source": row.source, "target": row.target}
        print(json.dumps(pair, ensure_ascii=False), file=self._dropped)
        self.dropped[reason] += 1
