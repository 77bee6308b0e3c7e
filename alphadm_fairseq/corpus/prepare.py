"""From sentence pairs to a folder that fairseq trains on.

Each stage streams from the files of the one before, so only word counts are held in memory:
tokenise, filter, hold out, count, learn subwords, binarise.
"""

import functools
import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from .. import __version__
from ..plugin.stored_text import BPE_CODES, text_path
from .binarise import Written, binarise, build_dictionary
from .errors import InputError
from .manifest import Manifest, Processing, SplitCounts
from .output import check_destination, files_in, whole_folder
from .pairs import Pair, Pairs, open_pairs
from .parallel import ordered_map
from .progress import progress
from .splits import HoldOut, by_hash
from .subwords import Subwords, learn_codes
from .tokenizer import base_language, tokenizers

logger = logging.getLogger(__name__)

SPLITS = ("train", "valid", "test")
DROPPED = "dropped.jsonl"  # In a table, a spreadsheet would take = and " in the text as syntax.
_WITHOUT_SPACES = frozenset("bo ja km lo my th zh".split())


class _Row(NamedTuple):
    """No field has a tab or a line end: the reader has turned them into spaces."""

    line: str
    source: str
    target: str
    source_words: str
    target_words: str


def prepare_files(
    prefixes: Mapping[str, Path],
    processing: Processing,
    out: Path,
    *,
    encoding: str | None = None,
    overwrite: bool = False,
    workers: int = 1,
) -> Manifest:
    """Prepare users' files. Without a valid set, the missing sets are held out of train."""
    check_destination(out, overwrite)
    given = {
        split: open_pairs(prefix, *processing.languages, encoding)
        for split, prefix in prefixes.items()
    }
    for lang in processing.languages:
        if base_language(lang) in _WITHOUT_SPACES and not processing.tokenized:
            logger.warning(
                "%s is written without spaces, so whole phrases will be taken for words; "
                "split both sides into words first, and give --tokenized",
                lang,
            )
    missing = [split for split in SPLITS if split not in given]
    hold_out = by_hash(missing) if "valid" in missing else None
    return prepare(given, hold_out, processing, out, overwrite=overwrite, workers=workers)


def prepare(
    given: Mapping[str, Pairs],
    hold_out: HoldOut | None,
    processing: Processing,
    out: Path,
    *,
    overwrite: bool = False,
    workers: int = 1,
) -> Manifest:
    """Only ``given["train"]`` is filtered: the other sets keep every line, in order."""
    with whole_folder(out, overwrite) as folder:
        with _TextWriter(folder, processing) as writer:
            for split, pairs in given.items():
                tokenised = ordered_map(functools.partial(_tokenise, processing), pairs, workers)
                rows = progress(tokenised, f"tokenising {split}", len(pairs), " pairs")
                if split == "train":
                    _write_training(rows, processing, hold_out, writer, folder.parent / "kept")
                else:
                    for row in rows:
                        writer.keep(split, row)

        dictionaries, vocabulary = _write_dictionaries(folder, processing)
        splits = {
            split: _write_binaries(folder, split, writer.kept[split], processing, dictionaries)
            for split in SPLITS
            if writer.kept[split]
        }
        software = {name: version(name) for name in ("fairseq", "sacremoses", "subword-nmt")}
        manifest = Manifest(
            processing=processing,
            splits=splits,
            vocabulary=vocabulary,
            dropped=dict(sorted(writer.dropped.items())),
            software={"alphadm-fairseq": __version__, **software},
            files=files_in(folder),
        )
        manifest.save(folder)
    return manifest


def _tokenise(processing: Processing, pair: Pair) -> _Row:
    source, target = tokenizers(processing)
    words = source.encode(pair.source), target.encode(pair.target)
    return _Row(str(pair.line), pair.source, pair.target, *words)


def _create(path: Path) -> TextIO:
    path.parent.mkdir(exist_ok=True)
    return path.open("w", encoding="utf-8", newline="\n")


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8", newline="\n") as file:
        yield from (line[:-1] for line in file)


class _TextWriter(ExitStack):
    """Writes each pair to the text files of its split, or to the list of dropped pairs."""

    def __init__(self, folder: Path, processing: Processing) -> None:
        super().__init__()
        self.kept: Counter[str] = Counter()
        self.dropped: Counter[str] = Counter()
        self._folder, self._languages = folder, processing.languages
        self._files: dict[str, list[TextIO]] = {}
        self._dropped = self.enter_context(_create(folder / DROPPED))

    def keep(self, split: str, row: _Row) -> None:
        if split not in self._files:
            self._files[split] = [
                self.enter_context(_create(text_path(self._folder, split, lang, form)))
                for form in ("raw", "tok")
                for lang in self._languages
            ]
        for file, text in zip(self._files[split], row[1:], strict=True):
            file.write(text + "\n")
        self.kept[split] += 1

    def drop(self, reason: str, row: _Row) -> None:
        pair = {"line": int(row.line), "reason": reason, "source": row.source, "target": row.target}
        print(json.dumps(pair, ensure_ascii=False), file=self._dropped)
        self.dropped[reason] += 1


def _fault(row: _Row, processing: Processing) -> str | None:
    """Why a pair is not fit to train on, by the rules of Moses's clean-corpus-n.perl."""
    short, long = sorted(len(words.split()) for words in (row.source_words, row.target_words))
    if short == 0:
        return "blank"
    if long > processing.max_length:
        return "length"
    return "ratio" if long / short > processing.max_ratio else None


def _write_training(
    rows: Iterable[_Row],
    processing: Processing,
    hold_out: HoldOut | None,
    writer: _TextWriter,
    scratch: Path,
) -> None:
    with _create(scratch) as file:
        for row in rows:
            if fault := _fault(row, processing):
                writer.drop(fault, row)
            else:
                file.write("\t".join(row) + "\n")
    if not scratch.stat().st_size:
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in writer.dropped.items())
        raise InputError(
            f"every training pair was dropped ({reasons}); "
            "check the files, or raise --max-length or --max-ratio"
        )

    def fit() -> Iterator[_Row]:
        return (_Row(*line.split("\t")) for line in _lines(scratch))

    place = hold_out(row.source_words for row in fit()) if hold_out else None
    for number, row in enumerate(fit(), 1):
        split = place(number, row.source_words) if place else "train"
        if split is None:
            writer.drop("repeat", row)
        else:
            writer.keep(split, row)
    scratch.unlink()


def _write_dictionaries(folder: Path, processing: Processing) -> tuple[list[Any], list[int]]:
    """One dictionary a language, and its number of words. Subwords are learnt on both at once."""
    counts = [
        Counter(w for line in _lines(text_path(folder, "train", lang, "tok")) for w in line.split())
        for lang in processing.languages
    ]
    if processing.bpe:
        learn_codes(counts[0] + counts[1], processing.bpe, folder / BPE_CODES)
        counts = list(map(Subwords(folder / BPE_CODES).count, counts))
    dictionaries, sizes = [], []
    for lang, seen in zip(processing.languages, counts, strict=True):
        sizes.append(sum(count >= processing.min_count for count in seen.values()))
        if not sizes[-1]:
            raise InputError(
                f"no {lang} word occurs {processing.min_count} times in the training text; "
                "give more text, or a lower --min-count"
            )
        dictionaries.append(build_dictionary(seen, processing.min_count))
        with _create(folder / f"dict.{lang}.txt") as file:
            dictionaries[-1].save(file)
    return dictionaries, sizes


def _write_binaries(
    folder: Path, split: str, pairs: int, processing: Processing, dictionaries: list[Any]
) -> SplitCounts:
    sides: list[Written] = []
    for lang, dictionary in zip(processing.languages, dictionaries, strict=True):
        lines = _lines(text_path(folder, split, lang, "tok"))
        lines = progress(lines, f"binarising {split}.{lang}", pairs, " lines")
        if processing.bpe:
            subwords = Subwords(folder / BPE_CODES, dictionary.indices)
            sentences = _saved(map(subwords.split, lines), text_path(folder, split, lang, "bpe"))
        else:
            sentences = map(str.split, lines)
        prefix = folder / f"{split}.{'-'.join(processing.languages)}.{lang}"
        sides.append(binarise(sentences, dictionary, prefix))
    return SplitCounts(
        pairs=pairs,
        tokens=[side.tokens for side in sides],
        unknown=[side.unknown for side in sides],
        blank=[side.blank for side in sides],
    )


def _saved(sentences: Iterable[list[str]], path: Path) -> Iterator[list[str]]:
    with _create(path) as file:
        for words in sentences:
            file.write(" ".join(words) + "\n")
            yield words
