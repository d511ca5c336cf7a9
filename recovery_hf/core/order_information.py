"""A plain causal LM as the reordering model: q(s given t) is p(s) over the sum of p over the orders of t.

The sum is exact for a few words. Beyond that it runs over the orders that the search found, s itself and the
likeliest orders near s. That is a lower bound on the sum, and so on the bits that the order needs.
Even a random model gets few bits that way, so a rank test decides whether the model is better than chance.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from random import Random

from scipy.special import logsumexp
from scipy.stats import poisson_binom

from .likelihood import log_probabilities
from .line_cache import cached
from .loading import load
from .order_model import Spelling, has_room, likeliest_orders
from .order_search import MOST_UNITS, Bag
from .reordering import MAX_TOKENS, ReorderingModel, Seq2Seq

LIMIT = f"{MAX_TOKENS} tokens, or {MOST_UNITS} words for a causal LM"
# Lines with up to this many orders, which is five words, are summed whole whatever the beams.
_ALWAYS_WHOLE = 120
# The rank test. With 21 orders, even one sentence can be significant at 5%.
_RANKED_ORDERS, _RANKED_SENTENCES = 21, 30
# In nats: a smaller lead is rounding error, and counts as a tie.
_LEAST_LEAD = 1e-3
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
        return cached("orders", f"found-2 {self.version} {self.beams}", bags, partial(self._search, False))

    def log2_q(self, scrambled: Sequence[str], texts: Sequence[str], renormalise: bool) -> list[float | None]:
        sentences = [" ".join(text.split()) for text in texts]
        inexact = [sentence for sentence in sentences if not self.is_exact(sentence)]
        found = cached("orders", f"near-2 {self.version} {self.beams}", inexact, partial(self._search, True))
        near = dict(zip(inexact, found, strict=True))
        bits: list[float | None] = []
        for sentence, orders in zip(sentences, self.orders(sentences), strict=True):
            if orders:
                known = orders | (near.get(sentence) or {})
                bits.append((known[sentence] - logsumexp([*known.values()])) / math.log(2))
            else:
                bits.append(None)
        return bits

    def ranks_at_chance(self, texts: Sequence[str]) -> bool:
        """Of n orders, a model at chance ranks the true one first once in n times at most."""
        if all(map(self.is_exact, texts)):
            return False
        sentences = sorted({" ".join(text.split()) for text in texts if _orders_to_rank(text) > 1})
        sample = Random(0).sample(sentences, min(len(sentences), _RANKED_SENTENCES))
        wins = cached("orders", f"rank-1 {self.version}", sample, lambda new: [*map(self._ranks_first, new)])
        by_chance = poisson_binom([1 / _orders_to_rank(text) for text in sample])
        # Sentences of one pattern are won or lost together, hence the strict level.
        level = 0.05 if len(sample) == 1 else 0.01
        return bool(by_chance.sf(sum(wins) - 1) > level)

    def _ranks_first(self, text: str) -> bool:
        """Whether its own order is likelier than some random ones.

        The first word stays, so that every order has the same tokens. The search's rules for capitals and
        full stops would favour the true order under any model.
        """
        words, rng = text.split(), Random(text)
        line = Spelling(self.tokenizer, Bag([words]))
        orders, wanted = [tuple(range(len(words)))], _orders_to_rank(text)
        while len(orders) < wanted:
            order = line.bag.indices([words[0], *rng.sample(words[1:], len(words) - 1)])
            if order not in orders:
                orders.append(order)
        opening = line.extended(line.start, 0).ids
        ids = [[*opening, *chain(*(line.spaced[at] for at in order[1:]))] for order in orders]
        own, *others = (nats.sum(dtype=float) for nats in log_probabilities(self.model, ids))
        return bool(own > max(others) + _LEAST_LEAD)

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


def _orders_to_rank(text: str) -> int:
    return min(Bag([text.split()[1:]]).orders, _RANKED_ORDERS)


def load_reordering_model(name: str, beams: int, device: str | None = None) -> Seq2Seq | PlainLM:
    loaded = load(name, device=device)
    if loaded.model.config.is_encoder_decoder:
        return Seq2Seq(**vars(loaded))
    return PlainLM(**vars(loaded), name=name, beams=beams)
