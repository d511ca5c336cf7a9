"""What a language is: a named rule that perturbs a line of token ids."""

import copy
import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from numpy.random import Generator, default_rng

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.lang import checked_lang
from recovery_hf.core.sentences import Sentence
from recovery_hf.core.tokens import GPT2, Tokenizer
from recovery_hf.core.units import Span
from recovery_hf.runs.storage import fingerprint

MARKER = -1
KALLINI = "mission-impossible-lms/{}-gpt2"


@dataclass(frozen=True)
class Line:
    """`words` and `phrases` are there for the languages whose `annotate` fills them in.

    `phrases` holds, for each sentence, the character spans of its leaf phrases' words.
    """

    text: str
    ids: Sequence[int]
    words: Sentence | None = None
    phrases: Sequence[Sequence[Sequence[tuple[int, int]]]] | None = None
    tokenizer: Tokenizer = field(default=GPT2, repr=False)

    @property
    def spans(self) -> Sequence[tuple[int, int]]:
        """The characters that each of `ids` covers."""
        return self.tokenizer.spans(self.text)


@dataclass(frozen=True)
class Rejected:
    """Stands for a line that a language's parser could not take."""

    reason: str


@dataclass(frozen=True)
class Perturbed:
    """`order[j]` is the index in the line's ids that `ids[j]` came from, or -1 for a marker."""

    ids: list[int]
    order: list[int]
    incomplete_hop: bool = False


@dataclass(frozen=True)
class LanguageInfo:
    """What a dataset or a model records of its language, so that it opens without the language's code."""

    name: str
    description: str
    markers: tuple[str, ...]
    permutes_ids: bool
    invertible: bool
    checkpoint: str | None


class Language:
    """Subclass this, give it a `name`, and define `order`. The docstring describes it in tables and cards.

    Set `invertible` if `order` draws nothing from `rng`: the inverse then comes for free.
    """

    name: str
    markers: tuple[str, ...] = ()
    permutes_ids = True
    invertible = False
    checkpoint: str | None = None
    inversion_odds = 1.0  # How much likelier the rule finds an order that has one inversion more.
    _ids_of = GPT2  # Tells markers from tokens, for the two methods that are given ids alone.
    _lang = "en"

    def for_lang(self, lang: str) -> Self:
        """This rule, set up for text in the natural language `lang`. Nothing loads until a line needs it."""
        language = copy.copy(self)
        language._lang = checked_lang(lang)
        return language

    def order(self, n: int, rng: Generator) -> Sequence[int]:
        """For a line of `n` units, the source index of each perturbed unit; -1 places the marker."""
        raise NotImplementedError

    def perturb(self, line: Line, rng: Generator) -> Perturbed:
        """Override this instead of `order` when the rule looks at the tokens themselves."""
        order = list(self.order(len(line.ids), rng))
        if order and max(order) >= len(line.ids):
            raise RecoveryError(f"its order is not a permutation: it has the index {max(order)}")
        source = [*line.ids, line.tokenizer.first_marker]  # So that index -1 is the marker.
        return Perturbed([source[index] for index in order], order)

    def annotate(self, lines: Sequence[Line]) -> Sequence[Line | Rejected]:
        """Add what `perturb` needs from a parser, a batch at a time."""
        return lines

    def invert(self, perturbed_ids: Sequence[int]) -> list[int]:
        """The source ids. Called only if the language is `invertible`."""
        order = self.order(len(self._ids_of.without_markers(perturbed_ids)), default_rng(0))
        in_order = [token for _, token in sorted(zip(order, perturbed_ids, strict=True))]
        return self._ids_of.without_markers(in_order)

    def source_blocks(self, perturbed_ids: Sequence[int]) -> list[list[int]]:
        """What the rule gives away: the source is these blocks in turn, each in some order of its own."""
        if self.invertible:
            return [[token] for token in self.invert(perturbed_ids)]
        return [self._ids_of.without_markers(perturbed_ids)]

    def settings(self, *, gold: bool = False) -> dict[str, str]:
        """What the perturbation depends on besides the name, which datasets record: a parser, a user's code.

        `gold` says that every line comes with its own annotation.
        """
        try:
            return {} if self.built_in else {"code": fingerprint(inspect.getsource(type(self)))}
        except (OSError, TypeError):  # Typed at a prompt: there is no source.
            return {}

    def parses(self, has_trees: bool) -> bool:
        """Whether it runs a parser on a corpus that has gold trees, or on one that has none."""
        return False

    def _suffices(self, words: Sentence | None) -> bool:
        """Whether a line's own annotation is all that the rule needs."""
        return words is not None

    @property
    def built_in(self) -> bool:
        return type(self).__module__.startswith("recovery_hf.")

    @property
    def info(self) -> LanguageInfo:
        description = " ".join((type(self).__doc__ or "").split("\n\n")[0].split())
        return LanguageInfo(
            self.name, description, tuple(self.markers), self.permutes_ids, self.invertible, self.checkpoint
        )


def reading(language: Language, tokenizer: Tokenizer) -> Language:
    """`language`, set to `invert` the ids of `tokenizer` and to give their `source_blocks`."""
    if tokenizer != language._ids_of:
        language = copy.copy(language)
        language._ids_of = tokenizer
    return language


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
