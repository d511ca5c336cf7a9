"""A line's words or characters."""

from itertools import accumulate, pairwise

import regex
from icu4py.breakers import CharacterBreaker, WordBreaker

from .sentences import Sentence

Span = tuple[int, int]

_VISIBLE = regex.compile(r"[^\s\p{Control}\p{Default_Ignorable_Code_Point}]")


def is_visible(text: str) -> bool:
    """Whether it holds more than white space, direction marks, zero-width spaces and their like."""
    return _VISIBLE.search(text) is not None


def units_of(text: str, unit: str, words: Sentence | None = None) -> list[tuple[str, Span]]:
    """Each unit's text and span. Words are a treebank's or a parser's, where the line has those."""
    if unit == "word" and words is not None:
        return [(word.text, word.span) for word in words]
    # Unicode's rules, with ICU's dictionaries for Chinese, Japanese, Thai and other scripts without spaces.
    parts = list((WordBreaker if unit == "word" else CharacterBreaker)(text, "und"))
    spans = pairwise(accumulate(map(len, parts), initial=0))
    if unit == "word":
        return [(part, span) for part, span in zip(parts, spans, strict=True) if is_visible(part)]
    # Characters spell the whole line, so an invisible mark joins the one before it, or else the first.
    starts = [start for start, end in spans if is_visible(text[start:end]) or text[start].isspace()]
    edges = [0, *starts[1:], len(text)] if text else []
    return [(text[start:end], (start, end)) for start, end in pairwise(edges)]
