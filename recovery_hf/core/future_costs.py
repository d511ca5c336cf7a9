"""What the unused units of a partial order will cost, judged from how well each follows each other."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

_SCALING_ROUNDS = 20
# Above 1, the best matchings count for more than the many poor ones. Chosen on Wikipedia sentences.
_SHARPNESS = 1.5
_ROWS_AT_ONCE = 4096
# No join is impossible, so that scaling never divides by 0.
_LEAST = 1e-60


class FutureCosts:
    """Log probabilities for one block of units. `neighbours` gives the first table, when one is needed."""

    def __init__(self, kinds: np.ndarray, neighbours: Callable[[], np.ndarray]) -> None:
        self._kinds, self._neighbours = kinds, neighbours
        self._errors, self._times_used = np.zeros(len(kinds)), np.zeros(len(kinds))

    @cached_property
    def _seen(self) -> tuple[np.ndarray, np.ndarray]:
        """For each unit after each other, and for the end: the sum of its probabilities, and their number."""
        probabilities = np.exp(self._neighbours()) + _LEAST
        return probabilities, np.ones_like(probabilities)

    def learn(self, last: np.ndarray, following: np.ndarray, unused: np.ndarray) -> None:
        """Take in what the model said after some partial orders. In context it knows far more."""
        sums, counts = self._seen
        is_alike = (self._kinds[:, None] == self._kinds).astype(float)
        ends_in, is_left = is_alike[last].T, (unused @ is_alike) > 0
        sums[:, :-1] += ends_in @ (np.exp(following) * is_left)
        counts[:, :-1] += ends_in @ is_left

    def learn_errors(self, last: np.ndarray, errors: np.ndarray) -> None:
        """Take in by how much each `last` unit beat its estimate, which read its later pieces alone."""
        is_alike = self._kinds[:, None] == self._kinds[last]
        self._errors += is_alike @ errors
        self._times_used += is_alike.sum(1)

    def corrections(self) -> np.ndarray:
        """[units]: what to add to an estimate of each one's log probability."""
        return self._errors / np.maximum(self._times_used, 1)

    def table(self) -> np.ndarray:
        sums, counts = self._seen
        return np.log(sums / counts) + np.append(self.corrections(), 0)

    def _joins(self) -> np.ndarray:
        joins = np.exp(self.table().clip(np.log(_LEAST), 0))
        np.fill_diagonal(joins, _LEAST)
        return joins

    def rough(self, unused: np.ndarray) -> np.ndarray:
        """[orders, units]: once that unit is used, if each of the others may follow any that was unused."""
        each = np.log(unused @ self._joins())
        return (each[:, :-1] * unused).sum(1, keepdims=True) + each[:, -1:] - each[:, :-1]

    def matched(self, unused: np.ndarray, unit: np.ndarray) -> np.ndarray:
        """[orders]: once its `unit` is used, if no two of the others may follow the same one.

        The sum over all such matchings is a permanent, which Sinkhorn's scaling estimates.
        """
        joins, costs = self._joins() ** _SHARPNESS, []
        for start in range(0, len(unit), _ROWS_AT_ONCE):
            leads = unused[start : start + _ROWS_AT_ONCE].astype(float)
            follows = np.column_stack([leads, np.ones(len(leads))])
            follows[np.arange(len(leads)), unit[start : start + _ROWS_AT_ONCE]] = 0
            row_scales = leads
            for _ in range(_SCALING_ROUNDS):
                column_scales = follows / (row_scales @ joins)
                row_scales = leads / (column_scales @ joins.T)
            scales = np.column_stack([row_scales, column_scales])
            costs.append(-np.log(np.where(scales > 0, scales, 1)).sum(1))
        return np.concatenate(costs) / _SHARPNESS
