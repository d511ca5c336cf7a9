"""The order search under a Kneser–Ney trigram model of some training lines."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np

from recovery_hf.core.order_search import Bag, Request, Scores, search_orders
from recovery_hf.models.kneser_ney import END, START, KneserNey, Numbering

# A window of ten has at most 5,040 states that a trigram can tell apart, so its search is exact.
_EXACT_WINDOW, _EXACT_BEAMS, _BEAMS = 10, 5040, 32


class Trigram:
    def __init__(self, lines: Iterable[Sequence[Hashable]]) -> None:
        self._numbering = Numbering()
        self._model = KneserNey(self._numbering.learn(lines, 3), self._numbering)

    def best_order(self, bag: Bag) -> tuple[int, ...]:
        is_local = all(block.stop - block.start <= _EXACT_WINDOW for block in bag.blocks)
        scorer = _Scorer(self._model, np.array(self._numbering(bag.units)), self._numbering.unseen)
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
        following = self._logs(line[:, -2, None], line[:, -1, None], self._numbers[block])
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
