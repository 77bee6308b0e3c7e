"""From a clean line to words, and back."""

import functools
import re
import unicodedata

from sacremoses import MosesDetokenizer, MosesTokenizer

from ..plugin.stored_text import GUARD, guard_controls
from .manifest import Processing

_LIKE_A_SUBWORD = re.compile(r"@@(?= |$)")
_CURLY_APOSTROPHE = re.compile(r"(?<=\w)’(?=\w)")
_JOINERS = "\u200c\u200d"


def base_language(lang: str) -> str:
    """pt for pt_BR."""
    return lang.partition("_")[0].lower()


def _set_apart(symbol: re.Match[str]) -> str:
    """Moses sets apart all that is not a letter or a digit, even a part of a word's spelling."""
    spelling = symbol[0] in _JOINERS or unicodedata.category(symbol[0]).startswith("M")
    return symbol[0] if spelling else f" {symbol[0]} "


class Tokenizer:
    """Moses's rules with escaping, and then lower-casing: the rules look at case."""

    def __init__(self, processing: Processing, lang: str) -> None:
        self._processing = processing
        lang = base_language(lang)
        self._moses, self._inverse = MosesTokenizer(lang), MosesDetokenizer(lang)
        # Each call builds a set of all lower-case letters, which would be half of the work.
        self._moses.islower = functools.cache(self._moses.islower)
        if not processing.strict_moses:
            self._moses.PAD_NOT_ISALNUM = self._moses.PAD_NOT_ISALNUM[0], _set_apart

    def encode(self, line: str) -> str:
        if not self._processing.tokenized:
            if not self._processing.strict_moses:  # It makes three words of It’s, for good.
                line = _CURLY_APOSTROPHE.sub("'", line)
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
