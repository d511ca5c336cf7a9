"""Units other than tokens: a line's words or characters, which a rule then moves whole."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from icu4py.breakers import CharacterBreaker, WordBreaker

from recovery_hf.languages.base import Line
from recovery_hf.standalone.sentences import Sentence

Span = tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class UnitLine(Line):
    """A line as a rule sees it when it moves words or characters: `ids` numbers them, like ones alike."""

    unit: str
    unit_spans: Sequence[Span]

    @property
    def spans(self) -> Sequence[Span]:
        return self.unit_spans


def numbered(units: Sequence[object]) -> list[int]:
    numbers: dict[object, int] = {}
    return [numbers.setdefault(unit, len(numbers)) for unit in units]


def units_of(text: str, unit: str, words: Sentence | None = None) -> list[tuple[str, Span]]:
    """Each unit's text and span. Words are a treebank's or a parser's, where the line has those."""
    if unit == "word" and words is not None:
        return [(word.text, word.span) for word in words]
    # Unicode's rules, with ICU's dictionaries for Chinese, Japanese, Thai and other scripts without spaces.
    parts = list((WordBreaker if unit == "word" else CharacterBreaker)(text, "und"))
    spans = pairwise(accumulate(map(len, parts), initial=0))
    return [(part, span) for part, span in zip(parts, spans, strict=True) if unit != "word" or part.strip()]
