"""The record of how a data folder was made, from which new text is processed in the same way."""

import json
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ..common.errors import UserError, require
from ..common.versioned import instance, load
from .stored import subwords_in

MANIFEST = "manifest.json"
VERSION = 2
BPE = "subword_nmt"


@dataclass(frozen=True)
class Processing:
    """The defaults of the fields that version 1 lacks are what that version did."""

    source_lang: str
    target_lang: str
    tokenized: bool = False  # The text came tokenised, and is only split at spaces.
    strict_moses: bool = False  # Split words at ’ and at combining marks, as Moses itself does.
    spacing_marks: bool = False  # Tokens say where the spaces were; see text/spacing.py.
    lowercase: bool = False
    bpe: int | None = None  # merges or pieces to learn; None keeps whole words
    subwords: str = BPE  # or sentencepiece, which takes the place of Moses's rules
    joined_dictionary: bool = False
    both_directions: bool = False  # Train also on each pair reversed.
    max_length: int = 250  # tokens a side, before BPE
    max_ratio: float = 9.0
    min_count: int = 2
    keep_overlap: bool = True  # Train also on sources that a given valid or test set has.

    def __post_init__(self) -> None:
        for flag, lang in zip(("-s", "-t"), self.languages, strict=True):
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", lang):  # fairseq splits at - and .
                raise UserError(
                    f"{flag} {lang}: a language code has only letters, digits and _, as in pt_BR"
                )
        if self.source_lang.lower() == self.target_lang.lower():
            raise UserError(
                f"-s and -t are both {self.source_lang}; give the sides different names, "
                f"such as {self.source_lang}_in and {self.source_lang}_out"
            )

    @property
    def is_sentencepiece(self) -> bool:
        return self.subwords == "sentencepiece"

    @property
    def languages(self) -> tuple[str, str]:
        return self.source_lang, self.target_lang


@dataclass(frozen=True)
class SplitCounts:
    """Each list has the source's figure and then the target's. Tokens do not include eos."""

    pairs: int
    tokens: list[int]
    unknown: list[int]
    blank: list[int]


@dataclass(frozen=True)
class Manifest:
    version: int
    processing: Processing
    splits: dict[str, SplitCounts]
    vocabulary: list[int]  # words, without control symbols and fillers
    dropped: dict[str, int]  # training pairs, by reason
    software: dict[str, str]
    files: list[str]

    def save(self, folder: Path) -> None:
        record = json.dumps(asdict(self), indent=2)
        (folder / MANIFEST).write_text(record + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST
        if not path.is_file():
            raise UserError(f"{path} does not exist; name a folder that `alphadm prepare` made")

        def manifest(record: dict[str, Any]) -> Manifest:
            splits = {name: instance(SplitCounts, x) for name, x in record["splits"].items()}
            # Text cannot be processed as it was while a setting is passed over.
            processing = Processing(**record["processing"])
            return instance(cls, record, processing=processing, splits=splits)

        return load(path, VERSION, manifest, "prepare the data again")


def manifest_in(folder: Path) -> Manifest | None:
    """None for a folder of fairseq-preprocess, which leaves no manifest."""
    return Manifest.load(folder) if (folder / MANIFEST).exists() else None


def processing_of(folder: Path, languages: tuple[str, str]) -> Processing:
    """How text is processed for `folder`, in one direction. fairseq-preprocess takes text that is
    tokenised."""
    paths = [folder / f"dict.{lang}.txt" for lang in languages]
    for path in paths:
        require(
            path.is_file(),
            f"{path} does not exist; name the data folder for {'-'.join(languages)}",
        )
    if manifest := manifest_in(folder):
        source, target = languages
        return replace(manifest.processing, source_lang=source, target_lang=target)
    source_words, target_words = (path.read_bytes() for path in paths)
    return Processing(
        *languages,
        tokenized=True,
        subwords="sentencepiece" if subwords_in(folder, languages[0]) == "sentencepiece" else BPE,
        joined_dictionary=source_words == target_words,
    )
