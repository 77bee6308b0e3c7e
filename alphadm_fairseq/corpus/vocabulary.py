"""A prepared folder's subword model and dictionaries: learnt, or taken from another folder."""

import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from fairseq.data import Dictionary

from ..common.errors import flag, require
from ..text.manifest import Processing, processing_of
from ..text.stored import SUBWORD_FILES, text_path, vocabulary_files
from ..text.subwords import SCHEMES
from .writer import create, read_lines

_FIXED = """tokenized strict_moses spacing_marks lowercase bpe subwords joined_dictionary
    min_count""".split()


def learn_vocabulary(folder: Path, processing: Processing) -> None:
    """From the training text. Subwords are learnt on both languages at once."""
    texts = (read_lines(text_path(folder, "train", x, "tok")) for x in processing.languages)
    counts = [Counter(word for line in text for word in line.split()) for text in texts]
    if processing.bpe:
        kind, path = SCHEMES[processing.subwords], folder / SUBWORD_FILES[processing.subwords]
        path.write_bytes(kind.learn(counts[0] + counts[1], processing.bpe))
        counts = list(map(kind(path).count, counts))
    for lang, own in zip(processing.languages, counts, strict=True):
        seen = counts[0] + counts[1] if processing.joined_dictionary else own
        require(
            any(seen[word] >= processing.min_count for word in own),
            f"no {lang} word occurs {processing.min_count} times in the training text; "
            "give more text, or a lower --min-count",
        )
        dictionary = build_dictionary(seen, processing.min_count)
        # In a joined dictionary, a count of 0 tells the proposals that a word is not this side's.
        dictionary.count = [own[word] for word in dictionary.symbols]
        with create(folder / f"dict.{lang}.txt") as file:
            dictionary.save(file)


def build_dictionary(counts: Counter[str], min_count: int) -> Any:
    dictionary = Dictionary()
    for word, count in counts.items():
        dictionary.add_symbol(word, count)
    dictionary.finalize(threshold=min_count)
    return dictionary


def copy_vocabulary(origin: Path, folder: Path) -> None:
    for path in vocabulary_files(origin):
        shutil.copyfile(path, folder / path.name)


def as_in(origin: Path, wanted: Processing, given: dict[str, Any]) -> Processing:
    """`wanted`, with all that `origin`'s vocabulary fixes. `given` are the typed flags."""
    require(origin.is_dir(), f"--vocabulary-from {origin} is not a folder; name prepared data")
    fixed = processing_of(origin, wanted.languages)
    for name in given.keys() & _FIXED:
        require(
            given[name] == getattr(fixed, name),
            f"{flag(name)} differs from how {origin} was prepared; leave it out",
        )
    require(
        wanted.tokenized or not fixed.tokenized,
        f"{origin} was made from tokenised text; tokenise yours in the same way, and give "
        "--tokenized",
    )
    return replace(wanted, **{name: getattr(fixed, name) for name in _FIXED})
