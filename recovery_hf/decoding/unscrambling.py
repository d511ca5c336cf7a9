"""`unscramble`: words in any order go in, and the sentence comes out. It needs no rule and no training."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import regex

from recovery_hf.core.errors import RecoveryError, checked_list
from recovery_hf.core.lang import given_or_found
from recovery_hf.core.loading import CAUSAL, Loaded, load
from recovery_hf.core.order_search import FEWEST_BEAMS, MOST_BEAMS, MOST_UNITS, Bag, Found
from recovery_hf.core.spacing import Spacing, ends_a_sentence
from recovery_hf.core.words import is_unspaced, visible
from recovery_hf.decoding.config import Unscrambling, check_knows
from recovery_hf.runs.config import build

if TYPE_CHECKING:
    from recovery_hf.core.order_model import Spelling

_MOST_CHARACTERS = 2000
# On Wikipedia sentences, a reranker gained nothing from more orders than this.
_RERANKED = 16
_FINAL_MARK = regex.compile(r"(.*\w)([.!?…]+)")


@dataclass(frozen=True)
class Order:
    """`probability` is among the orders that the search found, which are all of them for a few words."""

    text: str
    probability: float


def unscramble(lines: Sequence[str], **settings: object) -> list[str]:
    """The likeliest order of each line's words.

    The keywords are `model`, `beams`, `reranker`, `tokenized` and `lang`.
    """
    return [orders[0].text for orders in best_orders(lines, 1, **settings)]


def best_orders(lines: Sequence[str], best: int = 5, **settings: object) -> list[list[Order]]:
    """Each line's `best` likeliest orders, with their probabilities. The keywords are `unscramble`'s."""
    return list(each_line(lines, build(Unscrambling, {**settings, "best": best})))


def each_line(lines: Sequence[str], settings: Unscrambling) -> Iterator[list[Order]]:
    """Every line is checked before the first is searched. A blank line stays blank."""
    lines = checked_list("lines", lines, str, "For one sentence, give [sentence].")
    words = [_words(line, number, settings.tokenized) for number, line in enumerate(lines, 1)]
    lang = given_or_found(settings.lang, lines)
    check_knows(settings.model, lang, "--model")
    if settings.reranker:
        check_knows(settings.reranker, lang, "--reranker")
    # Sorted, so that the answer does not depend on the order in which the words came.
    bags = {number: Bag([sorted(line)]) for number, line in enumerate(words, 1) if line}
    found = _searched(bags, settings)
    if settings.reranker:
        found = _reranked(found, bags, settings.reranker, max(settings.best or 1, _RERANKED))
    for line in words:
        yield _ranked(sorted(line), next(found), settings) if line else [Order("", 1.0)]


def _searched(bags: Mapping[int, Bag], settings: Unscrambling) -> Iterator[Found]:
    model, beams = load(settings.model, CAUSAL), settings.beams
    from recovery_hf.core.order_model import likeliest_orders

    if settings.best and settings.best > (beams or FEWEST_BEAMS):
        beams = max(settings.best, beams or MOST_BEAMS)
    return likeliest_orders(model, _spellings(model, bags, settings.model, "--model"), beams)


def _reranked(found: Iterator[Found], bags: Mapping[int, Bag], name: str, count: int) -> Iterator[Found]:
    from recovery_hf.core.order_model import scored_orders

    model = load(name, CAUSAL)
    for line, orders in zip(_spellings(model, bags, name, "--reranker"), found, strict=True):
        yield scored_orders(model, line, _likeliest(orders, count))


def _spellings(model: Loaded, bags: Mapping[int, Bag], name: str, flag: str) -> list["Spelling"]:
    """`bags` are known by their line numbers."""
    from recovery_hf.core.order_model import Spelling, has_room

    spellings = [Spelling(model.tokenizer, bag) for bag in bags.values()]
    for number, spelling in zip(bags, spellings, strict=True):
        if not has_room(model, spelling):
            raise RecoveryError(f"Line {number} has more tokens than {name} can read. Split it.")
        if model.tokenizer.unk_token_id in spelling.word_ids:
            raise RecoveryError(f"{name} cannot spell some of line {number}. Give another {flag}.")
    return spellings


def _words(line: str, number: int, tokenized: bool) -> list[str]:
    if len(line) > _MOST_CHARACTERS or len(line.split()) > MOST_UNITS:
        raise RecoveryError(
            f"Line {number} is over the limit of {MOST_UNITS} words or {_MOST_CHARACTERS:,} characters. "
            "Put each sentence on a line of its own."
        )
    if regex.search(r"\p{Surrogate}", line):
        raise RecoveryError(f"Line {number} is not valid Unicode. Check the terminal's encoding.")
    words = [word for word in line.split() if visible(word)]
    if len(words) == 1 and is_unspaced(line) and not tokenized:
        raise RecoveryError(
            f"Line {number} has no spaces, so its words are unknown. Put spaces between them."
        )
    # A full stop typed after the last word belongs to the sentence, and not to that word.
    typed_last = _FINAL_MARK.fullmatch(words[-1]) if words and not tokenized else None
    if typed_last and [word for word in words if ends_a_sentence(word)] == words[-1:]:
        return [*words[:-1], *typed_last.groups()]
    return words


def _likeliest(found: Found, count: int) -> list[tuple[int, ...]]:
    return sorted(found, key=found.__getitem__, reverse=True)[:count]


def _ranked(words: list[str], found: Found, settings: Unscrambling) -> list[Order]:
    spacing, total = Spacing(words), np.logaddexp.reduce(list(found.values()))
    orders = []
    for order in _likeliest(found, settings.best or 1):
        text = " ".join(words[index] for index in order) if settings.tokenized else spacing.text(order)
        orders.append(Order(text, float(np.exp(found[order] - total))))
    return orders
