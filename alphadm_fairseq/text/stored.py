"""The text that a data folder keeps beside its binarised form, in which rare words are lost.

``alphadm prepare`` writes these files and decoding reads them; docs/data.md has the layout.
"""

import re
from pathlib import Path
from typing import Any, Literal

from ..common.errors import require
from .pieces import detect_subwords

SUBWORD_FILES = {"subword_nmt": "bpe.codes", "sentencepiece": "sentencepiece.model"}

# A word joiner: invisible, and removed from all text that we read, so it can be taken off again.
GUARD = "\u2060"
_CONTROL = re.compile(r"(<(?:/?s|pad|unk)>)(?= |$)")


def text_path(data: Path, split: str, lang: str, form: Literal["raw", "tok", "bpe"]) -> Path:
    infix = "" if form == "raw" else f".{form}"
    return data / "text" / f"{split}{infix}.{lang}"


def vocabulary_files(data: Path) -> list[Path]:
    """All that a model needs of the folder that it was trained on, but for the manifest."""
    return [x for name in ("dict.*.txt", *SUBWORD_FILES.values()) for x in sorted(data.glob(name))]


def guard_controls(line: str) -> str:
    """Keep a literal ``</s>``, ``<s>``, ``<pad>`` or ``<unk>`` from being read as that symbol."""
    return _CONTROL.sub(rf"\1{GUARD}", line)


def find_text(data: Path, split: str, pair: tuple[str, str], lang: str) -> Path | None:
    """The file that has one side of a split with the tokens that were binarised, if any."""
    candidates = [
        text_path(data, split, lang, "bpe"),
        text_path(data, split, lang, "tok"),
        data / f"{split}.{pair[0]}-{pair[1]}.{lang}",  # fairseq's --dataset-impl raw
    ]
    return next((path for path in candidates if path.is_file()), None)


def load_text(path: Path, dataset: Any, dictionary: Any, limit: int | None = None) -> list[str]:
    """The lines of `path`, checked to binarise to `dataset`, which may cut them at `limit`."""
    remedy = "prepare the data again, or restore that file"
    # Not the users' reader: this file must be split exactly as it was when it was binarised.
    with path.open(encoding="utf-8", errors="replace") as file:
        lines = [line.strip() for line in file]
    require(
        len(lines) == len(dataset),
        f"{path} has {len(lines):,} lines, but the binarised data has {len(dataset):,}; {remedy}",
    )
    for index, line in enumerate(lines):
        require(
            [dictionary.index(word) for word in line.split()[:limit]]
            == dataset[index][:-1].tolist(),
            f"{path}, line {index + 1}: this is not the sentence that was binarised; {remedy}",
        )
    return lines


def subwords_in(data: Path, lang: str) -> str:
    """The scheme by which one side of the data was split into subwords, or none."""
    for scheme, name in SUBWORD_FILES.items():
        if (data / name).exists():
            return scheme
    with (data / f"dict.{lang}.txt").open(encoding="utf-8", errors="replace") as file:
        return detect_subwords([line.split(" ")[0] for line in file])
