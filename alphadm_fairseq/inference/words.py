"""From raw lines to a model's tokens and back, as its data folder was made."""

import logging
from collections.abc import Collection

from ..common.errors import require
from ..text.manifest import manifest_in
from ..text.pieces import detect_subwords, join_subwords
from ..text.spacing import without_marks
from ..text.stored import SUBWORD_FILES, subwords_in
from ..text.subwords import load_subwords
from ..text.tokenizer import tokenizers
from .sources import Sources

logger = logging.getLogger(__name__)

_MOST_UNKNOWN = 0.25  # of the input's tokens, before a warning
_SENTENCE_ENDS = frozenset(".!?。")


class Words:
    def __init__(self, sources: Sources, known: Collection[str]) -> None:
        _, self._data, processing = sources
        self._processing, self._known = processing, frozenset(known)
        self._source, self._target = tokenizers(processing)
        subwords = load_subwords(self._data, self._known)
        self._split = subwords.split if subwords else str.split
        theirs, self.scheme = (subwords_in(self._data, x) for x in processing.languages)
        # Version 1 took pieces that came with tokenised text for words.
        manifest = manifest_in(self._data)
        if manifest and manifest.version == 1 and not subwords:
            theirs = self.scheme = "none"
        self._missing_model = None if subwords else SUBWORD_FILES.get(theirs)
        self._tokens = self._unknown = 0

    def encode(self, lines: list[str]) -> list[list[str]]:
        if self._missing_model:  # The pieces are the user's own.
            return self._as_pieces([line.split() for line in lines])
        encoded = (self._source.encode(line).split() for line in lines)
        sentences = [[x for word in words for x in self._pieces(word)] for words in encoded]
        self._tokens += sum(map(len, sentences))
        self._unknown += sum(x not in self._known for tokens in sentences for x in tokens)
        return sentences

    def decode(self, tokens: list[str]) -> str:
        return self._target.decode(join_subwords(" ".join(tokens), self.scheme))

    def warn_of_unknown_words(self) -> None:
        """In all that was encoded since the last call."""
        if self._unknown > _MOST_UNKNOWN * self._tokens:
            logger.warning(
                "the model does not know %d of the input's %d tokens; it expects %s text%s",
                *(self._unknown, self._tokens, self._processing.source_lang),
                ", tokenised and cased as the training text was" * self._processing.tokenized,
            )
        self._tokens = self._unknown = 0

    def _as_pieces(self, sentences: list[list[str]]) -> list[list[str]]:
        tokens = {token for sentence in sentences for token in sentence}
        require(
            detect_subwords(tokens) != "none" or all(x in self._known or not x[1:] for x in tokens),
            f"the model reads subwords, but the input has whole words; copy the subword model "
            f"to {self._data / str(self._missing_model)}, or split the input with it",
        )
        return sentences

    def _pieces(self, word: str) -> list[str]:
        """Spacing or an apostrophe that the training text lacked does not make a word unknown."""
        forms = [word]
        if self._processing.spacing_marks:
            bare = without_marks(word)
            forms += [bare, bare.replace("’", "&apos;"), bare.replace("&apos;", "’")]
        return next(filter(self._known.issuperset, map(self._split, forms)), self._split(word))


def cut(tokens: list[str], limit: int) -> list[list[str]]:
    """`tokens` whole if they fit in `limit`, or else a part for each sentence, cut at `limit`."""
    if len(tokens) <= limit:
        return [tokens] if tokens else []
    parts: list[list[str]] = [[]]
    for token in tokens:
        part, starts_word = parts[-1], token.lstrip("▁")[:1].isalnum()
        if len(part) == limit or (
            part and without_marks(part[-1]) in _SENTENCE_ENDS and starts_word
        ):
            parts.append([])
        parts[-1].append(token)
    return parts
