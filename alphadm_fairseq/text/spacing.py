"""Where the spaces go between tokens, in any language.

By default there is one between any two, except before closing punctuation and after opening
punctuation. Where the text differs, the punctuation carries a mark on that side, so words keep
their one entry in the vocabulary: ``at 10:30 !`` is ``at 10 :￭ 30 ␣!``.

The rule is part of the prepared folder's format. To change it, make a new version of that.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

JOIN, SPACE = "￭", "␣"
_MARKS = JOIN + SPACE
_GUARD = "\u2060"  # follows text that would be taken for a control symbol or a subword
_OWN = _MARKS + _GUARD + "▁"  # The last is SentencePiece's space.

# Moses's escapes, and four for the text's own use of the characters above.
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "'": "&apos;", '"': "&quot;"} | {
    character: f"&#{ord(character)};" for character in "|[]" + _OWN
}
_ESCAPE = str.maketrans(_ESCAPES)
_UNESCAPE = {escape: character for character, escape in _ESCAPES.items()}
_ESCAPED = re.compile("|".join(_UNESCAPE))
_AMBIGUOUS = re.compile(f"[{_OWN}]|(?={_ESCAPED.pattern})&")

_CLOSING = re.compile(r"[.,!?:;%…)\]}।॥،؛؟۔。、，！？]+|['’]\w+")  # noqa: RUF001
_OPENING = re.compile(r"[(\[{¿¡$£]|\w+['’]")
_QUOTES = frozenset('"“”„«»')  # Which of them opens depends on the language, so they take turns.


def mark_spacing(words: Sequence[str], spaced: Sequence[bool]) -> str:
    """The line that `detokenize` turns into `words`, each after a space where `spaced` says so."""
    tokens = [word.translate(_ESCAPE) for word in words]
    for i, (space, usual) in enumerate(zip(spaced, _usual_spaces(words), strict=True)):
        if i and space != usual:
            mark = SPACE if space else JOIN
            if words[i][0].isalnum() and not words[i - 1][-1].isalnum():
                tokens[i - 1] += mark
            else:
                tokens[i] = mark + tokens[i]
    return " ".join(tokens)


def detokenize(line: str) -> str:
    """The text that a reader would see, from a tokenised line whose subwords are joined."""
    tokens = line.split()
    words = list(map(_plain, tokens))
    parts, before = [], ""
    for token, word, usual in zip(tokens, words, _usual_spaces(words), strict=True):
        edges = before + token[0]
        parts.append(f" {word}" if SPACE in edges or (usual and JOIN not in edges) else word)
        before = token[-1]
    return " ".join("".join(parts).split())


def plain_words(line: str) -> list[str]:
    """The words of a tokenised line whose subwords are joined, without escapes and marks."""
    return _plain(line).split()


def escape_sparingly(line: str) -> str:
    """Raw text, with only those escapes that `plain_words` needs to give it back."""
    return _AMBIGUOUS.sub(lambda found: _ESCAPES[found[0]], line)


def without_marks(line: str) -> str:
    """A tokenised line as Moses would write it."""
    return line.replace(JOIN, "").replace(SPACE, "")


def _plain(text: str) -> str:
    text = without_marks(text).replace(_GUARD, "")
    return _ESCAPED.sub(lambda escape: _UNESCAPE[escape[0]], text) if "&" in text else text


def _usual_spaces(words: Iterable[str]) -> Iterator[bool]:
    """Whether each word has a space before it by default."""
    quoted = opened = False
    for word in words:
        if word in _QUOTES:
            closes, opens, quoted = quoted, not quoted, not quoted
        else:
            closes, opens = bool(_CLOSING.fullmatch(word)), bool(_OPENING.fullmatch(word))
        yield not (opened or closes)
        opened = opens
