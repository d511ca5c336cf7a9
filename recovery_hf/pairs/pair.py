"""The pair: a line, its perturbed form, and the alignment between them."""

from collections.abc import Sequence
from dataclasses import InitVar, dataclass
from itertools import accumulate, pairwise
from typing import Any

from recovery_hf.core.errors import checked_list
from recovery_hf.core.sentences import Sentence
from recovery_hf.core.tokens import GPT2, Tokenizer

# The ids of one token, word or character.
Unit = tuple[int, ...]


class _Extras:
    """Arguments of a pair, but no fields: most pairs lack them, and `asdict` gives the same keys for all."""

    tokenizer: Tokenizer
    units: list[int] | None
    tree: dict[str, list] | None


@dataclass(frozen=True)
class Pair(_Extras):
    """`perturbed` is for display; models get `perturbed_ids`. Imported pairs have no `order`.

    `incomplete_hop` flags a line in which a marker ran out of words to hop over. Where words or characters
    moved, `units` has the number of perturbed ids in each. `tree` holds the line's own words and heads.
    """

    text: str
    perturbed: str
    ids: list[int]
    perturbed_ids: list[int]
    order: list[int] | None = None
    incomplete_hop: bool = False
    tokenizer: InitVar[Tokenizer] = GPT2
    units: InitVar[list[int] | None] = None
    tree: InitVar[dict[str, list] | None] = None

    def __post_init__(self, tokenizer: Tokenizer, units: list[int] | None, tree: dict | None) -> None:
        if tokenizer is not GPT2 and tokenizer != GPT2:
            vars(self)["tokenizer"] = tokenizer
        if units is not None:
            vars(self)["units"] = units
        if tree is not None:
            vars(self)["tree"] = tree

    @property
    def answer(self) -> str:
        """What a perfect system writes. With words as units, that is the words joined by single spaces."""
        return self.text if self.tokenizer == GPT2 or not self.ids else self.tokenizer.decode(self.ids)

    @property
    def words(self) -> Sentence | None:
        """The words of `tree`."""
        return None if self.tree is None else Sentence.from_columns(self.tree)


def perturbed_units(pair: Pair) -> list[Unit]:
    """The units in their new order. A marker is one too."""
    return [tuple(pair.perturbed_ids[start:end]) for start, end in _bounds(pair)]


def source_units(pair: Pair) -> list[Unit]:
    if pair.units is None or pair.order is None:
        return [(token,) for token in pair.ids]
    starts = sorted(pair.order[start] for start, _ in _bounds(pair) if pair.order[start] >= 0)
    return [tuple(pair.ids[start:end]) for start, end in pairwise([*starts, len(pair.ids)])]


def _bounds(pair: Pair) -> Sequence[tuple[int, int]]:
    return list(pairwise(accumulate(pair.units or [1] * len(pair.perturbed_ids), initial=0)))


def checked_pairs(pairs: Any) -> list[Pair]:
    return checked_list(
        "pairs", pairs, Pair, "Pairs come from `perturb_lines`, or a dataset's `pairs(split)`."
    )
