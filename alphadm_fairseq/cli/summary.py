"""Prints what a data folder holds."""

from collections.abc import Sequence
from pathlib import Path

from ..corpus.writer import DROPPED
from ..text.manifest import Manifest


def print_table(rows: Sequence[Sequence[str | int]]) -> None:
    """Names on the left, and figures aligned on the right."""
    cells = [[cell if isinstance(cell, str) else f"{cell:,}" for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for name, *figures in cells:
        print(name.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), sep="  ")


def print_summary(manifest: Manifest, out: Path) -> None:
    processing = manifest.processing
    source, target = processing.languages
    rows: list[list[str | int]] = [
        ["", "pairs", f"{source} tokens", "unknown", f"{target} tokens", "unknown"]
    ]
    for split, counts in manifest.splits.items():
        rows.append([split, counts.pairs])
        for tokens, unknown in zip(counts.tokens, counts.unknown, strict=True):
            rows[-1] += [tokens, f"{unknown / max(tokens, 1):.2%}"]
    print_table(rows)
    print(f"Vocabulary: {manifest.vocabulary[0]:,} {source}, {manifest.vocabulary[1]:,} {target}")

    for split, counts in manifest.splits.items():
        for lang, blank in zip(processing.languages, counts.blank, strict=True):
            if blank:
                print(f"Blank lines kept in {split}.{lang}, which is not filtered: {blank:,}")
    reasons = {
        "blank": "with a blank side",
        "length": f"with more than {processing.max_length} tokens on a side",
        "ratio": f"with a length ratio above {processing.max_ratio:g}",
        "repeat": "with a source that the valid or test set has",
    }
    listed = f", listed in {out / DROPPED}" if manifest.dropped else ""
    print(f"Training pairs dropped: {sum(manifest.dropped.values()):,}{listed}")
    for reason, count in manifest.dropped.items():
        print(f"  {count:,} {reasons[reason]}")
    print(f"Wrote {out}")
