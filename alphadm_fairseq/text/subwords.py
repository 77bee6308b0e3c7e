"""Splits words into pieces, by subword-nmt or by SentencePiece."""

import io
import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection
from contextlib import redirect_stderr
from pathlib import Path

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from subword_nmt.apply_bpe import BPE
from subword_nmt.learn_bpe import learn_bpe

from ..common.errors import UserError, require
from .stored import SUBWORD_FILES

_LONGEST_WORD = 1000  # characters; subword-nmt takes quadratic time over a word


class Subwords(ABC):
    """A piece that is not in `vocabulary` is split further, to avoid ``<unk>``."""

    @abstractmethod
    def __init__(self, model: Path, vocabulary: Collection[str] | None = None) -> None: ...

    @staticmethod
    @abstractmethod
    def learn(words: Counter[str], size: int) -> bytes:
        """The file of a model with up to `size` merges or pieces."""

    @abstractmethod
    def pieces(self, word: str) -> list[str]: ...

    def split(self, line: str) -> list[str]:
        return [piece for word in line.split() for piece in self.pieces(word)]

    def count(self, words: Counter[str]) -> Counter[str]:
        """The pieces in a text that has these words."""
        pieces: Counter[str] = Counter()
        for word, count in words.items():
            for piece in self.pieces(word):
                pieces[piece] += count
        return pieces


class SubwordNmt(Subwords):
    def __init__(self, model: Path, vocabulary: Collection[str] | None = None) -> None:
        with model.open(encoding="utf-8") as file:
            self._bpe = BPE(file, vocab=vocabulary)

    @staticmethod
    def learn(words: Counter[str], size: int) -> bytes:
        entries = [f"{word} {n}" for word, n in words.items() if 1 < len(word) <= _LONGEST_WORD]
        codes = io.StringIO()
        if entries:
            with redirect_stderr(sys.stderr if sys.stderr.isatty() else io.StringIO()):  # its bar
                learn_bpe(entries, codes, size, is_dict=True)
        require(
            codes.getvalue().count("\n") > 1,  # The first line is the format's version.
            "the training text is too small to learn one merge; leave out --bpe",
        )
        return codes.getvalue().encode()

    def pieces(self, word: str) -> list[str]:
        return [word] if len(word) > _LONGEST_WORD else self._bpe.segment_tokens([word])


class SentencePiece(Subwords):
    def __init__(self, model: Path, vocabulary: Collection[str] | None = None) -> None:
        self._processor = SentencePieceProcessor(model_proto=model.read_bytes())
        self._vocabulary = vocabulary

    @staticmethod
    def learn(words: Counter[str], size: int) -> bytes:
        if size < (least := len({*"".join(words), "▁"}) + 1):
            raise UserError(
                f"--bpe {size} is fewer pieces than the text has characters; give {least} or more"
            )
        model = io.BytesIO()
        SentencePieceTrainer.train(
            sentence_iterator=(f"{word}\t{count}" for word, count in sorted(words.items())),
            input_format="tsv",
            model_writer=model,
            model_type="bpe",
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",  # so that text comes back as it was written
            bos_id=-1,
            eos_id=-1,
            minloglevel=2,
        )
        return model.getvalue()

    def pieces(self, word: str) -> list[str]:
        known, pieces = self._vocabulary, self._processor.encode(word, out_type=str)
        return [x for piece in pieces for x in ([piece] if not known or piece in known else piece)]

    def count(self, words: Counter[str]) -> Counter[str]:
        """Every character counts once at least, so that any word of them can be spelt."""
        return super().count(words) | Counter[str](iter({*"".join(words), "▁"}))


SCHEMES: dict[str, type[Subwords]] = {"subword_nmt": SubwordNmt, "sentencepiece": SentencePiece}


def load_subwords(folder: Path, vocabulary: Collection[str] | None = None) -> Subwords | None:
    """The model that a data folder holds, if any."""
    for scheme, name in SUBWORD_FILES.items():
        if (folder / name).exists():
            return SCHEMES[scheme](folder / name, vocabulary)
    return None
