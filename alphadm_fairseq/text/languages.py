"""Which language a code or a name stands for, by langcodes."""

import langcodes


def language_of(label: str) -> str | None:
    """de for de, DE, de-AT, de_in, deu, ger, German or Deutsch. None if it is no language."""
    code = label.replace("-", "_").partition("_")[0]
    try:
        is_code = len(code) <= 3 and langcodes.tag_is_valid(code)
        language = langcodes.get(code) if is_code else langcodes.find(label)
    except LookupError:
        return None
    return language.prefer_macrolanguage().language
