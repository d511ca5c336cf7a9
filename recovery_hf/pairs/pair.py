"""The pair: a line, its perturbed form, and the alignment between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import pyarrow as pa

from recovery_hf.core.errors import checked_list
from recovery_hf.core.lang import find_lang
from recovery_hf.core.sentences import Sentence
from recovery_hf.core.tokens import GPT2, Tokenizer, Unit

_IDS, _TEXTS = pa.list_(pa.int32()), pa.list_(pa.string())
SCHEMA = pa.schema(
    {
        "text": pa.string(),
        "perturbed": pa.string(),
        "ids": _IDS,
        "perturbed_ids": _IDS,
        "order": _IDS,
        "incomplete_hop": pa.bool_(),
    }
)
TREE = {"words": _TEXTS, "lemmas": _TEXTS, "pos": _TEXTS, "features": _TEXTS, "heads": _IDS}
TREE |= {"relations": _TEXTS, "starts": _IDS, "ends": _IDS, "multiwords": _TEXTS}
# A dataset or a row has these columns only if it needs them.
_OPTIONAL = {"units": _IDS, "tree": pa.struct(TREE)}


@dataclass(frozen=True)
class Pair:
    """`perturbed` is for display; models get `perturbed_ids`. Pairs that came as text have no `order`.

    `incomplete_hop` flags a line in which a marker ran out of words to hop over. `units` has the number of
    perturbed ids in each unit, and is None where every token moved alone. `tree` holds the line's own words
    and heads. `lang` is the natural language, where it is known.
    """

    text: str
    perturbed: str
    ids: list[int]
    perturbed_ids: list[int]
    order: list[int] | None = None
    incomplete_hop: bool = False
    tokenizer: Tokenizer = GPT2
    units: list[int] | None = None
    tree: dict[str, list] | None = None
    lang: str | None = None

    @property
    def answer(self) -> str:
        """What a perfect system writes. With words as units, that is the words joined by single spaces."""
        if not self.ids or (self.tokenizer.name == GPT2.name and self.tokenizer.moves_tokens):
            return self.text
        return self.tokenizer.decode(self.ids)

    @property
    def words(self) -> Sentence | None:
        """The words of `tree`."""
        return None if self.tree is None else Sentence.from_columns(self.tree)

    @property
    def row(self) -> dict[str, Any]:
        """As a row of JSON Lines."""
        row = vars(self) | self.tokenizer.entry
        return {name: cell for name, cell in row.items() if cell is not None or name not in _OPTIONAL}


def schema_with(*optional: str) -> pa.Schema:
    return pa.schema([*SCHEMA, *(pa.field(name, _OPTIONAL[name]) for name in optional)])


def to_table(pairs: Sequence[Pair]) -> pa.Table:
    schema = schema_with(*_OPTIONAL)
    return pa.table({name: [getattr(pair, name) for pair in pairs] for name in schema.names}, schema=schema)


def lang_of(pairs: Sequence[Pair]) -> str:
    """The natural language that the pairs store, or else the one that their text shows."""
    stored = {pair.lang for pair in pairs if pair.lang}
    if len(stored) == 1:
        return stored.pop()
    return find_lang(pair.text or pair.perturbed for pair in pairs)


def fits(pair: Pair, tokenizer: Tokenizer) -> bool:
    """Whether a model that reads the units of `tokenizer` can take `pair`.

    Tokens and subwords are the same in a line whose tokens share no character.
    """
    if pair.tokenizer == tokenizer:
        return True
    if pair.tokenizer.name != tokenizer.name or not (pair.tokenizer.moves_tokens and tokenizer.moves_tokens):
        return False
    if pair.tokenizer.unit == "subword":
        return pair.units is None
    return all(len(unit) == 1 for unit, _ in tokenizer.subwords(pair.text))


def perturbed_units(pair: Pair) -> list[Unit]:
    """The units in their new order. A marker is one too."""
    return [tuple(pair.perturbed_ids[start:end]) for start, end in _bounds(pair)]


def source_units(pair: Pair) -> list[Unit]:
    if pair.units is None or pair.order is None:
        return [(token,) for token in pair.ids]
    starts = {pair.order[start] for start, _ in _bounds(pair) if pair.order[start] >= 0}
    return [tuple(pair.ids[start:end]) for start, end in pairwise(sorted({0, *starts, len(pair.ids)}))]


def _bounds(pair: Pair) -> Sequence[tuple[int, int]]:
    return list(pairwise(accumulate(pair.units or [1] * len(pair.perturbed_ids), initial=0)))


def checked_pairs(pairs: Any) -> list[Pair]:
    return checked_list(
        "pairs", pairs, Pair, "Pairs come from `perturb_lines`, or a dataset's `pairs(split)`."
    )
