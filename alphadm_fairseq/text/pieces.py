"""Tells subword pieces from words, and joins them. The schemes have fairseq's names."""

from collections.abc import Collection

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
