"""The pair: a line, its perturbed form, and the alignment between them."""

from dataclasses import InitVar, dataclass
from typing import Any

from recovery_hf.errors import checked_list
from recovery_hf.tokens import GPT2, Tokenized, Tokenizer


@dataclass(frozen=True)
class Pair(Tokenized):
    """`perturbed` is for display; models get `perturbed_ids`. Imported pairs have no `order`.

    `incomplete_hop` flags a line in which a marker ran out of words to hop over.
    """

    text: str
    perturbed: str
    ids: list[int]
    perturbed_ids: list[int]
    order: list[int] | None = None
    incomplete_hop: bool = False
    tokenizer: InitVar[Tokenizer] = GPT2


def checked_pairs(pairs: Any) -> list[Pair]:
    return checked_list(
        "pairs", pairs, Pair, "Pairs come from `perturb_lines`, or a dataset's `pairs(split)`."
    )
