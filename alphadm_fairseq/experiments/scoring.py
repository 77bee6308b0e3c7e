"""From what fairseq-generate printed to a run's translations and scores."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..common.atomic import write_atomically
from ..text.lenpen import Candidate, best_lenpen, best_texts
from ..text.manifest import Processing
from ..text.pieces import join_subwords
from ..text.reader import Text
from ..text.score import metrics_for, score
from ..text.spacing import without_marks
from ..text.stored import text_path
from ..text.tokenizer import Tokenizer
from . import logs
from .records import Paths


@dataclass(frozen=True)
class Scoring:
    data: Path
    processing: Processing
    tunes_lenpen: bool
    scheme: str | None  # of the subwords; None if it is one that only fairseq can join

    def flags(self, beam: int) -> list[str]:
        """For fairseq-generate: its own tokens, from which the plain text can be had exactly."""
        return ["--post-process", "none"] * bool(self.scheme) + [
            "--nbest",
            str(beam),
        ] * self.tunes_lenpen

    def __call__(self, log: list[str], split: str, lenpen: float | None, to: Paths) -> Any:
        """Writes the files, and returns their record. If there is no `lenpen`, it is chosen."""
        processing, lang = self.processing, self.processing.target_lang
        scheme, raw = self.scheme or "none", text_path(self.data, split, lang, "raw")
        decode = Tokenizer(processing, lang).decode
        has_plain = raw.exists() and not processing.tokenized
        has_words = not (has_plain and processing.is_sentencepiece)

        def words(pieces: str) -> str:
            return without_marks(join_subwords(pieces, scheme))

        def plain(pieces: str) -> str:
            return decode(join_subwords(pieces, scheme)) if has_plain else words(pieces)

        candidates, true_words = logs.candidates(log), list(map(words, logs.references(log)))
        truths = list(Text(raw)) if has_plain else true_words
        if self.tunes_lenpen and lenpen is None:
            metric = metrics_for(truths, not has_plain, processing.lowercase, "any")["BLEU"]
            read = [[Candidate(plain(x.text), *x[1:]) for x in each] for each in candidates]
            lenpen = best_lenpen(read, truths, metric)
        best = best_texts(candidates, 1 if lenpen is None else lenpen)

        record: dict[str, Any] = {} if lenpen is None else {"lenpen": lenpen}
        texts = _written(to.plain, map(plain, best)), _written(to.plain_references, truths)
        if has_plain:
            (found,) = score([texts[0]], texts[1], lowercase=processing.lowercase, tokenizer="any")
            record["plain"] = found.record
        if has_words:
            texts = _written(to.words, map(words, best)), _written(to.word_references, true_words)
            (found,) = score([texts[0]], texts[1], tokenized=True)
        return found.record | record


def _written(path: Path, lines: Iterable[str]) -> Text:
    write_atomically(path, "".join(f"{line}\n" for line in lines))
    return Text(path)
