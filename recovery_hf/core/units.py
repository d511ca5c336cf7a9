"""A line's words or characters."""

from itertools import accumulate, pairwise

from icu4py.breakers import CharacterBreaker, WordBreaker

from .sentences import Sentence

Span = tuple[int, int]


def units_of(text: str, unit: str, words: Sentence | None = None) -> list[tuple[str, Span]]:
    """Each unit's text and span. Words are a treebank's or a parser's, where the line has those."""
    if unit == "word" and words is not None:
        return [(word.text, word.span) for word in words]
    # Unicode's rules, with ICU's dictionaries for Chinese, Japanese, Thai and other scripts without spaces.
    parts = list((WordBreaker if unit == "word" else CharacterBreaker)(text, "und"))
    spans = pairwise(accumulate(map(len, parts), initial=0))
    return [(part, span) for part, span in zip(parts, spans, strict=True) if unit != "word" or part.strip()]
