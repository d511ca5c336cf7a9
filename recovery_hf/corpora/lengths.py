"""How many words a line has."""

from icu4py.breakers import WordBreaker

from recovery_hf.core.words import is_unspaced


def word_count(text: str) -> int:
    """What spaces part; or, in a script without them, ICU's dictionaries. Punctuation is no word there."""
    if not is_unspaced(text):
        return len(text.split())
    return sum(any(map(str.isalnum, part)) for part in WordBreaker(text, "und"))
