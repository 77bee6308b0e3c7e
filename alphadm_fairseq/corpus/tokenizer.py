"""From a clean line to words, and back."""

import functools
import re

from sacremoses import MosesDetokenizer, MosesTokenizer

from ..plugin.stored_text import GUARD, guard_controls
from .manifest import Processing

_LIKE_A_SUBWORD = re.compile(r"@@(?= |$)")


class Tokenizer:
    """Moses's rules with escaping, and then lower-casing: the rules look at case."""

    def __init__(self, processing: Processing, lang: str) -> None:
        self._processing = processing
        lang = lang.partition("_")[0].lower()
        self._moses, self._inverse = MosesTokenizer(lang), MosesDetokenizer(lang)
        # Each call builds a set of all lower-case letters, which would be half of the work.
        self._moses.islower = functools.cache(self._moses.islower)

    def encode(self, line: str) -> str:
        if not self._processing.tokenized:
            line = " ".join(self._moses.tokenize(line, escape=True))
        if self._processing.lowercase:
            line = line.lower()
        if self._processing.bpe:
            line = _LIKE_A_SUBWORD.sub(f"@@{GUARD}", line)
        return guard_controls(line)

    def decode(self, line: str) -> str:
        line = line.replace(GUARD, "")
        return line if self._processing.tokenized else self._inverse.detokenize(line.split())


@functools.cache
def tokenizers(processing: Processing) -> tuple[Tokenizer, Tokenizer]:
    """The source's and the target's, built once in each process."""
    source, target = processing.languages
    return Tokenizer(processing, source), Tokenizer(processing, target)
