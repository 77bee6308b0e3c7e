"""Recognises text in the scripts that put no spaces between words."""

from collections.abc import Iterable

import regex

_HAN = r"\p{Han}"
_KANA = r"\p{Hiragana}\p{Katakana}"
_ALPHABETS = r"\p{Line_Break=Complex_Context}\p{Tibetan}"  # Thai, Lao, Khmer, Burmese and others
_ANY = _HAN + _KANA + _ALPHABETS

_SHARE = 0.2  # of a text's letters, or for Japanese of its characters in these scripts
_LETTERS_A_SYLLABLE = 3
_LONGEST_MEAN_WORD = 3  # syllables; segmented text has fewer than 2


def unspaced_language(lines: Iterable[str]) -> str | None:
    """zh, ja, or other for Thai and the like. None for text in a script with spaces."""
    text = " ".join(lines)
    han, kana, alphabets = (_count(script, text) for script in (_HAN, _KANA, _ALPHABETS))
    if han + kana + alphabets <= _SHARE * _count(r"\p{L}", text):
        return None
    if alphabets > han + kana:
        return "other"
    return "ja" if kana > _SHARE * (han + kana) else "zh"


def is_unsegmented(lines: Iterable[str]) -> bool:
    """Whether the text is in such a script, and nothing has split it into words."""
    text = " ".join(lines)
    if unspaced_language([text]) is None:
        return False
    syllables = _count(_HAN + _KANA, text) + _count(_ALPHABETS, text) / _LETTERS_A_SYLLABLE
    return syllables > _LONGEST_MEAN_WORD * len(regex.findall(rf"[{_ANY}]\S*", text))


def rough_length(line: str) -> int:
    """About the number of words, in any script: without spaces, two characters count as one."""
    return len(regex.findall(rf"[{_ANY}]{{1,2}}|[^\s{_ANY}]+", line))


def _count(characters: str, text: str) -> int:
    return sum(map(len, regex.findall(f"[{characters}]+", text)))
