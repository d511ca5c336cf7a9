"""The order search under a Kneser–Ney trigram model of some training lines."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import regex

from recovery_hf.core.order_search import Bag, Request, Scores, search_orders
from recovery_hf.core.tokens import Tokenizer, Unit
from recovery_hf.models.kneser_ney import END, START, KneserNey, Numbering

# A trigram tells partial orders apart by their last two units and the set of the others. In a window of ten
# that makes at most 10 * 9 * C(8, 4) states, so that many beams make the search exact.
_EXACT_WINDOW, _EXACT_BEAMS, _BEAMS = 10, 6300, 32
_RARE = 2
_SHAPES = {r"\p{Lu}+": "X", r"[^X\P{L}]+": "x", r"\d+": "0"}


class Trigram:
    """It knows a rare or unseen unit by its shape, such as " Xx" for a name, and learns where those go."""

    def __init__(self, lines: Iterable[Sequence[Unit]], tokenizer: Tokenizer) -> None:
        self._numbering, self._tokenizer = Numbering(), tokenizer
        grams = self._numbering.learn(lines, 3)
        counts = np.bincount(grams[:, -1])
        self._common = {unit for unit, number in self._numbering.numbers.items() if counts[number] > _RARE}
        known_as = [self._known_as(unit) for unit in self._numbering.numbers]
        # Its one line lists every unit, so its rows give the new number for each old one.
        new_numbers = np.append([START, END], self._numbering.learn([known_as], 1)[:-1])
        self._model = KneserNey(new_numbers[grams], self._numbering)

    def _known_as(self, unit: Any) -> Hashable:
        if unit in self._common:
            return unit
        shape = self._tokenizer.backend.decode(list(unit))
        for letters, mark in _SHAPES.items():
            shape = regex.sub(letters, mark, shape)
        return shape

    def best_order(self, bag: Bag) -> tuple[int, ...]:
        is_local = all(block.stop - block.start <= _EXACT_WINDOW for block in bag.blocks)
        numbers = np.array(self._numbering(map(self._known_as, bag.units)))
        scorer = _Scorer(self._model, numbers, self._numbering.unseen)
        [found] = search_orders(scorer, [bag], _EXACT_BEAMS if is_local else _BEAMS)
        return max(found, key=found.__getitem__)


class _Scorer:
    """For one line, whose units have these `numbers`."""

    sees_far = False

    def __init__(self, model: KneserNey, numbers: np.ndarray, unseen: int) -> None:
        self._model, self._numbers, self._unseen = model, numbers, unseen

    def read(self, requests: Mapping[int, Request]) -> dict[int, Scores]:
        orders, block = np.asarray(requests[0].orders), requests[0].block
        is_whole = orders.shape[1] == len(self._numbers)
        starts = np.full((len(orders), 2), START)
        line = np.column_stack([starts, self._numbers[orders if is_whole else orders[:, -2:]]])
        # Thousands of orders end in the same few pairs.
        pairs = line[:, -2] * (self._unseen + 1) + line[:, -1]
        _, first, same = np.unique(pairs, return_index=True, return_inverse=True)
        following = self._logs(line[first, -2, None], line[first, -1, None], self._numbers[block])[same]
        if not is_whole:
            return {0: Scores(None, following)}
        line = np.column_stack([line, np.full(len(line), END)])
        return {0: Scores(self._logs(line[:, :-2], line[:, 1:-1], line[:, 2:]).sum(1), following)}

    def neighbours(self, line: int, block: slice) -> np.ndarray:
        numbers = self._numbers[block]
        logs = self._logs(np.array(self._unseen), numbers[:, None], np.append(numbers, END))
        if block.stop < len(self._numbers):
            logs[:, -1] = 0
        return logs

    def _logs(self, *columns: np.ndarray) -> np.ndarray:
        grams = np.stack(np.broadcast_arrays(*columns), axis=-1)
        return np.log(self._model.probabilities(grams.reshape(-1, 3))).reshape(grams.shape[:-1])
