"""Byte-pair encoding, by subword-nmt."""

import io
import sys
from collections import Counter
from collections.abc import Collection
from contextlib import redirect_stderr
from pathlib import Path

from subword_nmt.apply_bpe import BPE
from subword_nmt.learn_bpe import learn_bpe

from ..common.errors import UserError

_LONGEST_WORD = 1000  # characters; a longer one stays whole, since splitting it is quadratic


def learn_codes(words: Counter[str], merges: int, path: Path) -> None:
    """Write up to `merges` merges to `path`, in subword-nmt's format."""
    entries = [f"{word} {n}" for word, n in words.items() if 1 < len(word) <= _LONGEST_WORD]
    codes = io.StringIO()
    if entries:
        with redirect_stderr(sys.stderr if sys.stderr.isatty() else io.StringIO()):  # its bar
            learn_bpe(entries, codes, merges, is_dict=True)
    if codes.getvalue().count("\n") < 2:  # The first line is the format's version.
        raise UserError("the training text is too small to learn one merge; leave out --bpe")
    path.write_bytes(codes.getvalue().encode())


class Subwords:
    """Splits words. A piece that is not in `vocabulary` is split further, to avoid ``<unk>``."""

    def __init__(self, codes: Path, vocabulary: Collection[str] | None = None) -> None:
        with codes.open(encoding="utf-8") as file:
            self._bpe = BPE(file, vocab=vocabulary)

    def split(self, line: str) -> list[str]:
        pieces: list[str] = []
        for word in line.split():
            pieces += [word] if len(word) > _LONGEST_WORD else self._bpe.segment_tokens([word])
        return pieces

    def count(self, words: Counter[str]) -> Counter[str]:
        """The pieces in a text that has these words."""
        pieces: Counter[str] = Counter()
        for word, count in words.items():
            for piece in self.split(word):
                pieces[piece] += count
        return pieces
