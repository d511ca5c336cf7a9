"""A plain causal LM as the reordering model: q(s given t) is p(s) over the sum of p over the orders of t.

The sum is exact for a few words. Beyond that it runs over the orders that the search found, s itself and the
likeliest orders near s. That is a lower bound on the sum, and so on the bits that the order needs.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from scipy.special import logsumexp

from .line_cache import cached
from .loading import load
from .order_model import Spelling, has_room, likeliest_orders
from .order_search import MOST_UNITS, Bag
from .reordering import MAX_TOKENS, ReorderingModel, Seq2Seq

LIMIT = f"{MAX_TOKENS} tokens, or {MOST_UNITS} words for a causal LM"
# Lines with up to this many orders, which is five words, are summed whole whatever the beams.
_ALWAYS_WHOLE = 120
# For some orders of a line's words, each joined by spaces, ln p. None, if the line is too long.
Orders = dict[str, float] | None


@dataclass(frozen=True)
class PlainLM(ReorderingModel):
    name: str
    beams: int
    objective = "bag"

    @property
    def base_model(self) -> str:
        return self.name

    @property
    def _most_summed(self) -> int:
        return max(self.beams, _ALWAYS_WHOLE)

    def is_exact(self, text: str) -> bool:
        return Bag([text.split()]).orders <= self._most_summed

    def orders(self, texts: Sequence[str]) -> list[Orders]:
        """The search sees the words in alphabetical order, so that no scrambling gives it a hint."""
        bags = [" ".join(sorted(text.split())) for text in texts]
        return cached("orders", f"found-1 {self.version} {self.beams}", bags, partial(self._search, False))

    def log2_q(self, scrambled: Sequence[str], texts: Sequence[str], renormalise: bool) -> list[float | None]:
        sentences = [" ".join(text.split()) for text in texts]
        inexact = [sentence for sentence in sentences if not self.is_exact(sentence)]
        found = cached("orders", f"near-1 {self.version} {self.beams}", inexact, partial(self._search, True))
        near = dict(zip(inexact, found, strict=True))
        bits: list[float | None] = []
        for sentence, orders in zip(sentences, self.orders(sentences), strict=True):
            known = orders and orders | (near.get(sentence) or {})
            bits.append((known[sentence] - logsumexp([*known.values()])) / math.log(2) if known else None)
        return bits

    def _search(self, from_own_order: bool, texts: list[str]) -> list[Orders]:
        short = [text for text in texts if 0 < len(text.split()) <= MOST_UNITS]
        lines = {text: Spelling(self.tokenizer, Bag([sorted(text.split())])) for text in short}
        lines = {
            text: line for text, line in lines.items() if has_room(self, line) and line.longest <= MAX_TOKENS
        }
        found: dict[str, Orders] = dict.fromkeys(texts)
        for whole, beams in ((True, self._most_summed), (False, self.beams)):
            chosen = {text: line for text, line in lines.items() if self.is_exact(text) == whole}
            starts = [line.bag.indices(text.split()) for text, line in chosen.items() if from_own_order]
            searched = likeliest_orders(self, [*chosen.values()], beams, starts)
            for (text, line), orders in zip(chosen.items(), searched, strict=True):
                words = line.bag.units
                found[text] = {
                    " ".join(str(words[at]) for at in order): nats for order, nats in orders.items()
                }
        return [found[text] for text in texts]


def load_reordering_model(name: str, beams: int, device: str | None = None) -> Seq2Seq | PlainLM:
    loaded = load(name, device=device)
    if loaded.model.config.is_encoder_decoder:
        return Seq2Seq(**vars(loaded))
    return PlainLM(**vars(loaded), name=name, beams=beams)
