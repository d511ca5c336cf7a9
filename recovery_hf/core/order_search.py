"""The search for the likeliest orders of a line's units, under any language model.

It is a beam search that adds one unit a step. Left alone, a beam spends the cheap words first, so a partial
order is ranked with an estimate of what its unused units will cost. Afterwards blocks of the best order are
moved about. Each line's search is a generator that asks for scores, so that lines share the model's passes.
"""

import math
from collections import Counter
from collections.abc import Generator, Hashable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import accumulate, chain, combinations, pairwise
from typing import NamedTuple, Protocol

import numpy as np

from .future_costs import FutureCosts

# The assignment estimate and the block moves take time that grows with the cube of the number of units.
MOST_UNITS = 100
# These were chosen on Wikipedia sentences.
_SHORTLIST_A_BEAM = 16
# Unless told, a longer line gets more beams, between these bounds.
_BEAMS_A_UNIT, FEWEST_BEAMS, MOST_BEAMS = 2.5, 24, 64
_MOVE_ROUNDS, _BEAMS_A_MOVE = 5, 5

# For some whole orders, given as indices of a bag's units, the natural log of their probability.
Found = dict[tuple[int, ...], float]


class Bag:
    """The units to order, in blocks that are used up in turn. Like units keep their given order.

    `inversion` is the log of the weight of each two units that change places.
    """

    def __init__(self, blocks: Sequence[Sequence[Hashable]], inversion: float = 0.0) -> None:
        self.units, self.inversion = list(chain(*blocks)), inversion
        edges = accumulate(map(len, blocks), initial=0)
        self.blocks = [slice(start, end) for start, end in pairwise(edges) if end > start]
        numbers: dict[Hashable, int] = {}
        self.kinds = np.array([numbers.setdefault(unit, len(numbers)) for unit in self.units], dtype=int)
        self.orders = math.prod(map(_distinct_orders, blocks))

    def indices(self, units: Sequence[Hashable]) -> tuple[int, ...]:
        """The order that gives these `units`."""
        places: dict[Hashable, list[int]] = {}
        for index, unit in enumerate(self.units):
            places.setdefault(unit, []).append(index)
        return tuple(places[unit].pop(0) for unit in units)


def _distinct_orders(units: Sequence[Hashable]) -> int:
    return math.factorial(len(units)) // math.prod(map(math.factorial, Counter(units).values()))


class Request(NamedTuple):
    """Some orders of one line, whole or partial, and the block from which their next unit comes."""

    orders: Sequence[Sequence[int]]
    block: slice


class Scores(NamedTuple):
    """Log probabilities. That of a whole order includes the line's end."""

    so_far: np.ndarray | None  # [orders]; or None, where it is just the sum of what `following` gave
    following: np.ndarray  # [orders, units of the block]


class Scorer(Protocol):
    """A language model that has been given some bags, and knows them by their number."""

    # Whether a unit's score depends on more than the two before it. Only then is a longer search of use.
    sees_far: bool

    def read(self, requests: Mapping[int, Request]) -> dict[int, Scores]: ...

    def neighbours(self, line: int, block: slice) -> np.ndarray:
        """[units, units + 1]: the log probability of each unit after each alone, and last that of the end."""


Searching = Generator[Request, Scores, Found]


def search_orders(
    scorer: Scorer, bags: Sequence[Bag], beams: int | None, starts: Sequence[tuple[int, ...]] = ()
) -> list[Found]:
    """The orders found for each bag. They are all of them, for a model that sees far, if `beams` hold them.

    Given a start for each bag, it looks only at the orders near that.
    """
    searches = {
        line: _Search(scorer, line, bag, beams).run(starts[line] if starts else None)
        for line, bag in enumerate(bags)
    }
    found: dict[int, Found] = {}
    requests = {line: next(search) for line, search in searches.items()}
    while requests:
        for line, scores in scorer.read(requests).items():
            try:
                requests[line] = searches[line].send(scores)
            except StopIteration as finished:
                found[line] = finished.value
                del requests[line]
    return [found[line] for line in range(len(bags))]


class _Search:
    def __init__(self, scorer: Scorer, line: int, bag: Bag, beams: int | None) -> None:
        self._bag, self._sees_far = bag, scorer.sees_far
        self._beams = beams or min(max(int(_BEAMS_A_UNIT * len(bag.units)), FEWEST_BEAMS), MOST_BEAMS)
        self._neighbours = partial(scorer.neighbours, line)
        self._is_thorough = scorer.sees_far and len(bag.units) <= MOST_UNITS
        self._enter(bag.blocks[0])

    def _enter(self, block: slice) -> None:
        self._block, self._kinds = block, self._bag.kinds[block]
        self._costs = FutureCosts(self._kinds, partial(self._neighbours, block))

    def run(self, start: tuple[int, ...] | None) -> Searching:
        found = yield from (self._beam_search() if start is None else self._scored([start]))
        may_move_blocks = self._is_thorough and len(self._bag.blocks) == 1 and not self._bag.inversion
        for _ in range(_MOVE_ROUNDS if may_move_blocks else 0):
            if len(found) < self._bag.orders:
                found |= yield from self._moves(found)
        return found

    def _scored(self, orders: list[tuple[int, ...]]) -> Searching:
        totals = (yield Request(orders, self._block)).so_far if orders else ()
        return dict(zip(orders, map(float, totals), strict=True))  # type: ignore[arg-type]

    def _beam_search(self) -> Searching:
        orders, totals, inversions = np.zeros((1, 0), dtype=np.int16), np.zeros(1), np.zeros(1)
        for block in self._bag.blocks:
            self._enter(block)
            unused = np.ones((len(orders), len(self._kinds)), dtype=bool)
            twin = _earlier_twins(self._kinds)
            for place in range(len(self._kinds)):
                so_far, following = yield Request(orders, block)  # type: ignore[arg-type]
                if place and self._sees_far:
                    self._costs.learn(orders[:, -1] - block.start, following, unused)
                if place > 1 and so_far is not None:  # A line's first word is spelled unlike the others.
                    self._costs.learn_errors(orders[:, -1] - block.start, so_far - totals)
                parent, unit = (unused & ((twin < 0) | ~unused[:, twin])).nonzero()
                totals = (totals if so_far is None else so_far)[parent] + following[parent, unit]
                # The next unit changes places with each unused one that was given before it.
                inversions = inversions[parent] + unused.cumsum(1)[parent, unit] - 1
                scores = totals + self._costs.corrections()[unit] + self._bag.inversion * inversions
                kept = self._best(orders, unused, parent, unit, scores)
                parent, unit, totals, inversions = parent[kept], unit[kept], totals[kept], inversions[kept]
                orders = np.column_stack([orders[parent], (block.start + unit).astype(np.int16)])
                unused = unused[parent]
                unused[np.arange(len(unit)), unit] = False
        found = yield from self._scored(list(map(tuple, orders.tolist())))
        weights = (self._bag.inversion * inversions).tolist()
        return {order: total + weight for (order, total), weight in zip(found.items(), weights, strict=True)}

    def _best(
        self, orders: np.ndarray, unused: np.ndarray, parent: np.ndarray, unit: np.ndarray, scores: np.ndarray
    ) -> np.ndarray:
        """Which of the extensions, each a `parent` followed by a `unit`, become the new beams."""
        every = np.arange(len(scores))
        if self._sees_far and self._bag.orders <= self._beams:
            return every
        # Of those with the same units left and the same last two, the best stands for the others.
        last = self._bag.kinds[orders[:, -1]] if orders.shape[1] else np.zeros(1, dtype=int)
        state = ((unused @ _codes(unused.shape[1])) ^ last)[parent] * unused.shape[1] + unit
        ranked = np.argsort(-scores, kind="stable")
        is_outdone = np.ones(len(scores), dtype=bool)
        is_outdone[ranked[np.unique(state[ranked], return_index=True)[1]]] = False
        # A model that sees far may yet prefer one of the others, so they get any beams that are spare.
        running = every if self._sees_far else every[~is_outdone]
        if len(running) <= self._beams:
            return running

        def leading(among: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
            return np.lexsort((-values, is_outdone[among]))[:count]

        values = scores[running] + self._costs.rough(unused)[parent[running], unit[running]]
        if self._is_thorough:
            running = running[leading(running, values, _SHORTLIST_A_BEAM * self._beams)]
            values = scores[running] + self._costs.matched(unused[parent[running]], unit[running])
        return running[leading(running, values, self._beams)]

    def _moves(self, found: Found) -> Searching:
        """Score the most promising rearrangements of the best order so far."""
        best = max(found, key=found.__getitem__)
        size, order = len(best), list(best)
        _, following = yield Request([best[:length] for length in range(size)], self._block)
        # `joins[a, b]`: unit b of `best` after unit a. Row -1 is the line's start, and column -1 its end.
        joins = np.zeros((size + 1, size + 1))
        joins[:size] = self._costs.table()[np.ix_(order, [*order, size])]
        # The model's own scores serve for the units that had not yet come.
        length, later = np.triu_indices(size)
        joins[length - 1, later] = following[:, order][length, later]
        moves = _rearrangements(size)
        promise = joins[moves[:, :-1], moves[:, 1:]].sum(1)
        fresh: dict[tuple[int, ...], None] = {}
        for index in np.argsort(-promise, kind="stable"):
            moved = self._bag.indices([self._bag.units[best[place]] for place in moves[index, 1:-1]])
            if moved not in found:
                fresh[moved] = None
            if len(fresh) * _BEAMS_A_MOVE >= self._beams:
                break
        return (yield from self._scored(list(fresh)))


def _earlier_twins(kinds: np.ndarray) -> np.ndarray:
    """For each unit, the last like one before it, or -1."""
    is_earlier_twin = np.tril(kinds[:, None] == kinds, -1)
    return np.where(is_earlier_twin, np.arange(len(kinds)), -1).max(1)


@lru_cache(maxsize=256)
def _codes(size: int) -> np.ndarray:
    """Random numbers, whose sum over a set of units tells it from every other set."""
    return np.random.default_rng(0).integers(2**62, size=size)


@lru_cache(maxsize=32)
def _rearrangements(size: int) -> np.ndarray:
    """Each order in which two neighbouring blocks, or two units, have changed places; between two -1s."""
    at, moves = [-1, *range(size), -1], []
    for first, second, end in combinations(range(1, size + 2), 3):
        moves.append(at[:first] + at[second:end] + at[first:second] + at[end:])
    for first, second in combinations(range(1, size + 1), 2):
        moves.append(at.copy())
        moves[-1][first], moves[-1][second] = at[second], at[first]
    return np.array(moves, dtype=np.int8)
