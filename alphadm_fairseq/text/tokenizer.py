"""From a clean line to words, and back."""

import functools
import re
import unicodedata

from sacremoses import MosesDetokenizer, MosesTokenizer

from .languages import language_of
from .manifest import Processing
from .spacing import detokenize, escape_sparingly, mark_spacing, plain_words
from .stored import GUARD, guard_controls

_LIKE_A_SUBWORD = re.compile(r"@@(?= |$)")
_CURLY_APOSTROPHE = re.compile(r"(?<=\w)’(?=\w)")
_JOINERS = "\u200c\u200d"


def _set_apart(spelling: str, symbol: re.Match[str]) -> str:
    """Moses sets apart all that it does not know as a letter or a digit, even within a word.

    `spelling` has the major Unicode categories that stay in their word.
    """
    stays = symbol[0] in _JOINERS or unicodedata.category(symbol[0])[0] in spelling
    return symbol[0] if stays else f" {symbol[0]} "


class Tokenizer:
    """Moses's rules with escaping, and then lower-casing: the rules look at case."""

    def __init__(self, processing: Processing, lang: str) -> None:
        self._processing = processing
        code, spelling = lang.partition("_")[0].lower(), "M"
        if processing.spacing_marks:
            code, spelling = language_of(code) or code, "LM"
        self._moses, self._inverse = MosesTokenizer(code), MosesDetokenizer(code)
        # Each call builds a set of all lower-case letters, which would be half of the work.
        self._moses.islower = functools.cache(self._moses.islower)
        if not processing.strict_moses:
            pattern = self._moses.PAD_NOT_ISALNUM[0]
            self._moses.PAD_NOT_ISALNUM = pattern, functools.partial(_set_apart, spelling)

    def encode(self, line: str) -> str:
        if self._processing.is_sentencepiece:
            return escape_sparingly(line.lower() if self._processing.lowercase else line)
        if self._processing.spacing_marks:
            return self._with_marks(line)
        if not self._processing.tokenized:
            line = " ".join(self._split(line, escape=True))
        if self._processing.lowercase:
            line = line.lower()
        if self._processing.bpe:
            line = _LIKE_A_SUBWORD.sub(f"@@{GUARD}", line)
        return guard_controls(line)

    def decode(self, line: str) -> str:
        if self._processing.is_sentencepiece:
            return " ".join(plain_words(line))
        if self._processing.spacing_marks:
            return detokenize(line)
        line = line.replace(GUARD, "")
        return line if self._processing.tokenized else self._inverse.detokenize(line.split())

    def _split(self, line: str, escape: bool) -> list[str]:
        if not self._processing.strict_moses:  # It makes three words of It’s.
            line = _CURLY_APOSTROPHE.sub("'", line)
        return self._moses.tokenize(line, escape=escape)

    def _with_marks(self, line: str) -> str:
        """Moses says only where to cut. The characters are the line's own, so none can change."""
        words, spaced, end = [], [], 0
        # Moses would take a literal DOTMULTI for its own name of a row of dots.
        for token in self._split(line.replace("DOTMULTI", "DOTMULTX"), escape=False):
            spaced.append(line[end] == " ")
            start = end + spaced[-1]
            end = start + len(token)
            words.append(line[start:end].lower() if self._processing.lowercase else line[start:end])
        return mark_spacing(words, spaced)


@functools.cache
def tokenizers(processing: Processing) -> tuple[Tokenizer, Tokenizer]:
    """The source's and the target's, built once in each process."""
    source, target = processing.languages
    return Tokenizer(processing, source), Tokenizer(processing, target)


def encode_pair(processing: Processing, pair: tuple[int, str, str]) -> tuple[str, ...]:
    """A line's number, source and target, and then both of those tokenised."""
    number, *sides = pair
    return str(number), *sides, *map(Tokenizer.encode, tokenizers(processing), sides)
