"""Text as scores read it: what can be seen of a line, and its words, even in a script without spaces."""

import math
import unicodedata
from collections import Counter

import regex

# Chinese, Japanese and Tibetan; and the scripts of South East Asia, which Unicode breaks by dictionary.
_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Tibetan}\p{Line_Break=Complex_Context}\u30fc"
UNSPACED = regex.compile(f"[{_SCRIPTS}]")
_LETTER = regex.compile(r"\p{L}")
# Punctuation stands apart too, since a word tokenizer's spaces around it are no difference in words.
_CHARACTER_OR_RUN = regex.compile(rf"(?=[{_SCRIPTS}\p{{P}}\p{{S}}])\X|[^\s{_SCRIPTS}\p{{P}}\p{{S}}]+")
# A character of these scripts says about as much as this many letters.
_LETTERS_A_CHARACTER = 3
# A joiner shows only between letters that join, as in Persian and Hindi, or between emoji.
_JOINER = r"[\u200c\u200d]"
_JOINING = r"[^\s\d\p{P}\p{Latin}\p{Greek}\p{Cyrillic}\p{Han}\p{Cf}]"
_MARK = rf"(?:(?!(?<={_JOINING}){_JOINER}{_JOINING})[\p{{Default_Ignorable_Code_Point}}\x00-\x08\x7f])"
# Marks that stand alone take one of their two spaces with them.
_INVISIBLE = regex.compile(rf" {_MARK}+(?= )|{_MARK}")
_SPACE = regex.compile(r"\p{Space_Separator}")


def visible(text: str) -> str:
    """Lines that look the same become the same: NFC, plain spaces, no invisible marks or outer space."""
    if text.isascii() and text.isprintable():
        return text.strip()
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", _SPACE.sub(" ", text))).strip()


def is_unspaced(text: str) -> bool:
    """Whether most of a line is in such a script. An English line that quotes a Chinese name is not."""
    if text.isascii() or not UNSPACED.search(text):
        return False
    rest, characters = UNSPACED.subn("", text)
    return characters * _LETTERS_A_CHARACTER > len(_LETTER.findall(rest))


def scored_words(text: str, reference: str) -> list[str]:
    """The `reference` settles how both it and its prediction are split."""
    return _CHARACTER_OR_RUN.findall(text) if is_unspaced(reference) else text.split()


def chance_bits(text: str) -> float:
    """log₂ of the number of distinct orders of its words."""
    counts = Counter(text.split())
    repeats = sum(math.lgamma(count + 1) for count in counts.values())
    return (math.lgamma(counts.total() + 1) - repeats) / math.log(2)
