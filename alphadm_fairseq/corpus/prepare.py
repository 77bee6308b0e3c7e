"""From sentence pairs to a folder that fairseq trains on.

Each stage streams from the files of the one before, so only word counts are held in memory:
tokenise, filter, hold out, count, learn subwords, binarise.
"""

import functools
import shutil
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fairseq.data import Dictionary

from .. import __version__
from ..common.errors import UserError, require
from ..common.processes import available_cores
from ..common.progress import progress
from ..text.manifest import VERSION, Manifest, Processing, SplitCounts
from ..text.pairs import Pairs, open_pairs
from ..text.scripts import rough_length
from ..text.spacing import without_marks
from ..text.stored import text_path
from ..text.subwords import load_subwords
from ..text.tokenizer import encode_pair
from .binarise import Written, binarise
from .output import atomic_folder, check_destination, files_in
from .parallel import CHUNK, ordered_map
from .splits import HoldOut, by_hash
from .vocabulary import copy_vocabulary, learn_vocabulary
from .writer import Row, TextWriter, create, read_lines

SPLITS = ("train", "valid", "test")
_LIBRARIES = ("fairseq", "sacremoses", "sentencepiece", "subword-nmt")


def prepare_files(
    prefixes: Mapping[str, Path],
    processing: Processing,
    out: Path,
    *,
    encoding: str | None = None,
    vocabulary_from: Path | None = None,
    overwrite: bool = False,
    workers: int = 1,
) -> Manifest:
    """Prepare users' files. Without a valid set, the missing sets are held out of train."""
    check_destination(out, overwrite)
    given = {
        split: open_pairs(prefix, *processing.languages, encoding, not processing.is_sentencepiece)
        for split, prefix in prefixes.items()
    }
    missing = [split for split in SPLITS if split not in given]
    hold_out = by_hash(missing) if "valid" in missing else None
    return prepare(
        given, hold_out, processing, out, vocabulary_from, overwrite=overwrite, workers=workers
    )


def prepare(
    given: Mapping[str, Pairs],
    hold_out: HoldOut | None,
    processing: Processing,
    out: Path,
    vocabulary_from: Path | None = None,
    *,
    overwrite: bool = False,
    workers: int = 1,
) -> Manifest:
    """Only ``given["train"]`` is filtered: the other sets keep every line, in order."""
    require(
        processing.joined_dictionary or not processing.both_directions,
        "--both-directions needs one vocabulary for both languages; give --joined-dictionary",
    )
    with atomic_folder(out, overwrite) as folder:
        with TextWriter(folder, processing) as writer:
            scored: set[str] = set()
            for split in sorted(given.keys() - {"train"}):
                for row in _tokenised(given[split], processing, workers, split):
                    writer.keep(split, row)
                    if not processing.keep_overlap:
                        scored.add(without_marks(row.source_words))
            rows = _tokenised(given["train"], processing, workers, "train")
            _write_training(rows, processing, scored, hold_out, writer, folder.parent / "kept")

        if vocabulary_from:
            copy_vocabulary(vocabulary_from, folder)
        else:
            learn_vocabulary(folder, processing)
        sizes = {split: writer.kept[split] for split in SPLITS if writer.kept[split]}
        if processing.both_directions:
            _add_reversed_pairs(folder, processing)
            sizes |= {"train": 2 * sizes["train"], "forward": sizes["train"]}
        dictionaries = [Dictionary.load(f"{folder}/dict.{x}.txt") for x in processing.languages]
        splits = {
            split: _write_binaries(folder, split, pairs, processing, dictionaries)
            for split, pairs in sizes.items()
        }
        software = {name: version(name) for name in _LIBRARIES}
        manifest = Manifest(
            version=VERSION,
            processing=processing,
            splits=splits,
            vocabulary=[sum(map(bool, x.count[x.nspecial :])) for x in dictionaries],
            dropped=dict(sorted(writer.dropped.items())),
            software={"alphadm-fairseq": __version__, **software},
            files=files_in(folder),
        )
        manifest.save(folder)
    return manifest


def _tokenised(pairs: Pairs, processing: Processing, workers: int, split: str) -> Iterator[Row]:
    workers = min(workers, available_cores(), len(pairs) // CHUNK)
    rows = ordered_map(functools.partial(encode_pair, processing), pairs, workers)
    return map(Row._make, progress(rows, f"tokenising {split}", len(pairs), " pairs"))


def _fault(row: Row, processing: Processing, scored: set[str]) -> str | None:
    """Why a pair is not fit to train on. The limits are those of Moses's clean-corpus-n.perl."""
    sides = row.source_words, row.target_words
    short, long = sorted(
        rough_length(side) if processing.is_sentencepiece else len(side.split()) for side in sides
    )
    if short == 0:
        return "blank"
    if long > processing.max_length:
        return "length"
    if long / short > processing.max_ratio:
        return "ratio"
    return "repeat" if without_marks(row.source_words) in scored else None


def _write_training(
    rows: Iterable[Row],
    processing: Processing,
    scored: set[str],
    hold_out: HoldOut | None,
    writer: TextWriter,
    scratch: Path,
) -> None:
    with create(scratch) as file:
        for row in rows:
            if fault := _fault(row, processing, scored):
                writer.drop(fault, row)
            else:
                file.write("\t".join(row) + "\n")
    if not scratch.stat().st_size:
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in writer.dropped.items())
        remedy = "check the files, or raise --max-length or --max-ratio"
        if writer.dropped["repeat"]:
            remedy = "give a --valid and --test with other sentences, or --keep-overlap"
        raise UserError(f"every training pair was dropped ({reasons}); {remedy}")

    def fit() -> Iterator[Row]:
        return (Row(*line.split("\t")) for line in read_lines(scratch))

    place = hold_out(without_marks(row.source_words) for row in fit()) if hold_out else None
    for number, row in enumerate(fit(), 1):
        split = place(number, without_marks(row.source_words)) if place else "train"
        if split is None:
            writer.drop("repeat", row)
        else:
            writer.keep(split, row)
    scratch.unlink()


def _add_reversed_pairs(folder: Path, processing: Processing) -> None:
    """The set `forward` is the training set as it was, for fine-tuning on its own direction."""
    for form in ("raw", "tok"):
        train, forward = (
            [text_path(folder, split, lang, form) for lang in processing.languages]
            for split in ("train", "forward")
        )
        for path, name in zip(train, forward, strict=True):
            shutil.copyfile(path, name)
        for path, other in zip(train, reversed(forward), strict=True):
            with path.open("ab") as file, other.open("rb") as lines:
                shutil.copyfileobj(lines, file)


def _write_binaries(
    folder: Path, split: str, pairs: int, processing: Processing, dictionaries: list[Any]
) -> SplitCounts:
    sides: list[Written] = []
    for lang, dictionary in zip(processing.languages, dictionaries, strict=True):
        lines = read_lines(text_path(folder, split, lang, "tok"))
        lines = progress(lines, f"binarising {split}.{lang}", pairs, " lines")
        if subwords := load_subwords(folder, dictionary.indices):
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
    with create(path) as file:
        for words in sentences:
            file.write(" ".join(words) + "\n")
            yield words
