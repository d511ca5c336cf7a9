"""Ordinary spacing: where a line of words and punctuation marks has no space."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import regex

from .words import UNSPACED

_WIDE = r"\u3000-\u303f\uff01-\uff20"
_JOINS_LAST = regex.compile(
    rf"[.,;:!?%…)\]}}”’»।॥،؟{_WIDE}]+[\"']?|''|(?i:['’](s|t|d|m|re|ve|ll)|n['’]t)|[-/]"
)
_JOINS_NEXT = regex.compile(rf"[(\[{{“‘„«¿¡\p{{Currency_Symbol}}]+|``|[-/{_WIDE}]")
_CLOSERS = r"[\"'”’“»«)\]」』]"
_ENDS = regex.compile(rf"[.!?…।؟。！？]{_CLOSERS}*$")
_ABBREVIATION = regex.compile(r"(Mrs?|Ms|Dr|St|Prof|vs|\p{Lu}|(\p{L}\.)+\p{L})\.")


class Place(NamedTuple):
    """What the words so far mean for the next space. By default, it is the start of a line."""

    joins_next: bool = True
    is_unspaced: bool = False
    open_quotes: frozenset[str] = frozenset()


class Spacing:
    """For the orders of some `words`. A straight quotation mark opens and closes by turns."""

    def __init__(self, words: Sequence[str]) -> None:
        self._words = words
        self._is_quote = [word == '"' or (word == "'" and words.count("'") % 2 == 0) for word in words]
        # The mark that opens an English quotation closes a German one, and a lone apostrophe is possessive.
        closers = {"'", "“"} if "„" in words else {"'"}
        self._joins_last = [word in closers or bool(_JOINS_LAST.fullmatch(word)) for word in words]
        self._joins_next = [word not in closers and bool(_JOINS_NEXT.fullmatch(word)) for word in words]
        self._is_unspaced = [bool(UNSPACED.search(word)) for word in words]

    def joins(self, place: Place, index: int) -> bool:
        """Whether no space comes before that word, if it is next."""
        closes = self._words[index] in place.open_quotes if self._is_quote[index] else self._joins_last[index]
        return place.joins_next or closes or (place.is_unspaced and self._is_unspaced[index])

    def after(self, place: Place, index: int) -> Place:
        if not self._is_quote[index]:
            return Place(self._joins_next[index], self._is_unspaced[index], place.open_quotes)
        mark = self._words[index]
        return Place(mark not in place.open_quotes, False, place.open_quotes ^ {mark})

    def text(self, order: Iterable[int]) -> str:
        text, place = "", Place()
        for index in order:
            text += self._words[index] if self.joins(place, index) else f" {self._words[index]}"
            place = self.after(place, index)
        return text


def ends_a_sentence(text: str) -> bool:
    return bool(_ENDS.search(text)) and not _ABBREVIATION.fullmatch(text)


def is_closer(word: str) -> bool:
    """Whether it may stand after a sentence's full stop."""
    return bool(regex.fullmatch(f"{_CLOSERS}+", word))
