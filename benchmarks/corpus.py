"""Training data with vocabularies of a given size, for the speed benchmark."""

import random
import subprocess
import sys
from collections import Counter
from itertools import accumulate
from pathlib import Path

LANGUAGES = ("de", "en")
_SPECIALS, _PAIRS = 4, 20_000


def _synthetic(words: int) -> list[list[list[str]]]:
    """Words by Zipf's law, and about IWSLT'14's lengths: 18 words on average, and 50 at most."""
    rng = random.Random(1)
    lengths = [rng.gammavariate(3, 6) for _ in range(_PAIRS)]
    symbols, weights = range(words), list(accumulate(1 / (rank + 1) for rank in range(words)))

    def sentence(length: float) -> list[str]:
        count = min(max(round(length * rng.uniform(0.85, 1.15)), 1), 50)
        return [f"w{i}" for i in rng.choices(symbols, cum_weights=weights, k=count)]

    return [[sentence(length) for length in lengths] for _ in LANGUAGES]


def _read(prefix: Path) -> list[list[list[str]]]:
    files = (Path(f"{prefix}.{language}").read_bytes() for language in LANGUAGES)
    return [[line.decode().split() for line in data.split(b"\n")[:-1]] for data in files]


def build(folder: Path, text: Path | None, sizes: tuple[int, int], longest: int) -> Path:
    """Binarise the pairs of up to `longest` words, cutting or filling each dictionary to size."""
    sides = _read(text) if text else _synthetic(min(sizes))
    pairs = [pair for pair in zip(*sides, strict=True) if max(map(len, pair)) <= longest]
    folder.mkdir()
    for language, size, side in zip(LANGUAGES, sizes, zip(*pairs, strict=True), strict=True):
        counts = Counter(word for sentence in side for word in sentence)
        known = [word for word, _ in counts.most_common(size - _SPECIALS)]
        known += [f"unused{i}" for i in range(size - _SPECIALS - len(known))]
        (folder / f"words.{language}").write_text("".join(f"{word} 1\n" for word in known), "utf-8")
        lines = "".join(" ".join(sentence) + "\n" for sentence in side[:_PAIRS])
        (folder / f"train.{language}").write_text(lines, "utf-8")
        (folder / f"valid.{language}").write_text("unused\n")  # fairseq loads one in any case.
    flags = """-s de -t en --trainpref train --validpref valid --srcdict words.de
        --tgtdict words.en --destdir ."""
    command = [Path(sys.executable).with_name("fairseq-preprocess"), *flags.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder
