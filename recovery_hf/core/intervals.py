"""From each line's values to a score, its interval and paired tests. None depends on the lines' order.

The results are those of SciPy's `bootstrap` and `permutation_test`, which take longer to import than to run.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from numbers import Real

import numpy as np

from .errors import RecoveryError, checked_list

RESAMPLES = 1000
_CELLS_AT_ONCE = 200_000
# The share of the resamples that lies beyond each end of a 95% interval.
_TAIL = 0.025

# Maps rows of shape (samples, lines, columns) to one value a sample.
Statistic = Callable[[np.ndarray], np.ndarray]


def mean(rows: np.ndarray) -> np.ndarray:
    return rows[..., 0].mean(axis=-1)


def ratio(rows: np.ndarray) -> np.ndarray:
    """The first column's total over the second's."""
    return rows[..., 0].sum(axis=-1) / rows[..., 1].sum(axis=-1)


def estimate(
    rows: Sequence, statistic: Statistic = mean, *, resamples: int = RESAMPLES, seed: int = 0
) -> tuple[float, float, float]:
    """The statistic and its 95% percentile interval. A row is one line's number, or its tuple of numbers."""
    table = np.array(rows, dtype=float)
    if table.size == 0 or not np.isfinite(table).all():
        raise RecoveryError("An interval needs at least one value, and none may be missing or infinite.")
    table = table.reshape(len(rows), -1)
    table = table[np.lexsort(table.T)]
    value = float(statistic(table[None])[0])
    if (table == table[0]).all():
        return value, value, value
    rng = np.random.default_rng(seed)
    draws = (rng.integers(len(table), size=(count, len(table))) for count in _batch_sizes(resamples, table))
    values = np.concatenate([statistic(table.take(lines, axis=0)) for lines in draws])
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL]).tolist()
    return value, low, high


def _batch_sizes(resamples: int, table: np.ndarray) -> Iterator[int]:
    most = math.ceil(_CELLS_AT_ONCE / table.size)
    return (min(most, resamples - done) for done in range(0, resamples, most))


@dataclass(frozen=True)
class Measures:
    """What a metric found in each line. None marks a line that has no value.

    A key of `means` is averaged over lines. A key of `pooled` has its own statistic of the lines' rows.
    """

    means: Mapping[str, Sequence[float | None]]
    pooled: Mapping[str, tuple[Sequence, Statistic]] = field(default_factory=dict)
    counts: Mapping[str, int] = field(default_factory=dict)
    settings: Mapping[str, object] = field(default_factory=dict)

    @property
    def columns(self) -> dict[str, tuple[Sequence, Statistic]]:
        return {key: (values, mean) for key, values in self.means.items()} | dict(self.pooled)

    def estimate(self, key: str, resamples: int, seed: int = 0) -> tuple[float | None, ...]:
        """The value and its interval; or None three times, where no line has a value."""
        rows, statistic = self.columns[key]
        kept = [row for row in rows if row is not None]
        return estimate(kept, statistic, resamples=resamples, seed=seed) if kept else (None, None, None)

    def signature(self, resamples: int, seed: int = 0) -> str:
        settings = {**self.settings, "resamples": resamples, "seed": seed}
        return "|".join(f"{name}:{value}" for name, value in settings.items())

    def spread(self, measured: Sequence[bool]) -> "Measures":
        """With None in the place of each line that was not `measured`."""

        def with_gaps(rows: Sequence) -> list:
            remaining = iter(rows)
            return [next(remaining, None) if known else None for known in measured]

        means = {key: with_gaps(values) for key, values in self.means.items()}
        pooled = {key: (with_gaps(rows), statistic) for key, (rows, statistic) in self.pooled.items()}
        return replace(self, means=means, pooled=pooled)


@dataclass(frozen=True)
class PairedTest:
    """The mean of first − second, with its 95% interval, over the `n` lines where both have a value."""

    difference: float
    ci_low: float
    ci_high: float
    p_value: float
    n: int


def paired_test(
    first: Sequence[float | None],
    second: Sequence[float | None],
    *,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> PairedTest:
    """Compare two systems' per-line values. The two-sided p-value comes from swapping them line by line."""
    first, second = _per_line("first", first), _per_line("second", second)
    if len(first) != len(second):
        raise RecoveryError(f"A paired test needs the same lines twice, not {len(first)} and {len(second)}.")
    test = compare_rows(first, second, resamples=resamples, seed=seed)
    if test is None:
        raise RecoveryError("A paired test needs a line for which both systems have a value.")
    return test


def compare_rows(
    first: Sequence, second: Sequence, statistic: Statistic = mean, *, resamples: int, seed: int = 0
) -> PairedTest | None:
    """As `paired_test`, for any `statistic` of the rows, such as corpus BLEU. None if no line has both."""
    lines = [(a, b) for a, b in zip(first, second, strict=True) if a is not None and b is not None]
    if not lines:
        return None
    rows = np.array(lines, dtype=float).reshape(len(lines), -1)

    def gap(samples: np.ndarray) -> np.ndarray:
        ours, theirs = np.split(samples, 2, axis=-1)
        return statistic(ours) - statistic(theirs)

    difference: Statistic
    if statistic is mean:  # Then each line's difference is all that matters.
        rows = np.sort(rows[:, :1] - rows[:, 1:], axis=0)
        swapped, difference = -rows, mean
    else:
        rows = rows[np.lexsort(rows.T)]
        swapped, difference = np.roll(rows, rows.shape[1] // 2, axis=1), gap
    interval = estimate(rows.tolist(), difference, resamples=resamples, seed=seed)
    return PairedTest(*interval, _p_value(rows, swapped, difference, resamples, seed), n=len(rows))


def _p_value(
    rows: np.ndarray, swapped: np.ndarray, difference: Statistic, resamples: int, seed: int
) -> float:
    """How often the difference is as large, if the two systems trade places on random lines."""
    observed = abs(difference(rows[None])[0])
    observed -= 100 * np.finfo(float).eps * observed  # Rounding must not break ties.

    def count_as_large(trades: np.ndarray) -> int:
        return int((abs(difference(np.where(trades[..., None], swapped, rows))) >= observed).sum())

    if 2 ** len(rows) <= resamples:
        return count_as_large(np.array([*product((0, 1), repeat=len(rows))])) / 2 ** len(rows)
    rng, as_large = np.random.default_rng(seed), 0
    for count in _batch_sizes(resamples, rows):
        places = rng.permuted(np.tile([0, 1], (count, len(rows), 1)), axis=-1)
        as_large += count_as_large(places[..., 0])
    return (as_large + 1) / (resamples + 1)


def _per_line(name: str, values: Sequence[float | None]) -> list[float | None]:
    remedy = "Give a score's `per_line`, which a corpus-level metric lacks."
    listed = checked_list(name, values, object, remedy)
    checked_list(name, [0 if value is None else value for value in listed], Real, remedy)
    return listed
