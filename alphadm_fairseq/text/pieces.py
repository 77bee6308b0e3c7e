"""Tells subword pieces from words, and joins them. The schemes have fairseq's names."""

from collections.abc import Collection, Sequence

from .spacing import detokenize, plain_words

_ONE_IN = 50  # Of real text's distinct words, far fewer look like pieces.


def detect_subwords(symbols: Collection[str]) -> str:
    """subword_nmt, sentencepiece or none, for the distinct tokens of a dictionary or a text."""
    marked = {
        "subword_nmt": sum(len(symbol) > 2 and symbol.endswith("@@") for symbol in symbols),
        "sentencepiece": sum(symbol.startswith("▁") for symbol in symbols),
    }
    return next((name for name, count in marked.items() if count > len(symbols) / _ONE_IN), "none")


def join_subwords(line: str, scheme: str) -> str:
    if scheme == "subword_nmt":
        return f"{line} ".replace("@@ ", "").strip()
    if scheme == "sentencepiece":
        return " ".join(line.replace(" ", "").replace("▁", " ").split())
    return line


def readable(tokens: Sequence[str], scheme: str) -> tuple[list[str], str]:
    """A model's tokens as words without escapes, and as the text that a reader would see."""
    if scheme != "sentencepiece":
        line = join_subwords(" ".join(tokens), scheme)
        return plain_words(line), detokenize(line)
    # This scheme has its own spaces, and none around an unknown word.
    apart = (f"▁{token}▁" if token.endswith(("<unk>", "<unk>>")) else token for token in tokens)
    words = plain_words(join_subwords(" ".join(apart), scheme))
    return words, " ".join(words)
