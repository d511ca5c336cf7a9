"""From each line's values to a score, its interval and paired tests. None depends on the lines' order."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real

import numpy as np
from scipy import stats

from .errors import RecoveryError, checked_list

RESAMPLES = 1000
_CELLS_AT_ONCE = 2_000_000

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
    if len(rows) == 0 or not np.isfinite(table := np.array(rows, dtype=float).reshape(len(rows), -1)).all():
        raise RecoveryError("An interval needs at least one value, and none may be missing or infinite.")
    table = table[np.lexsort(table.T)]
    value = float(statistic(table[None])[0])
    if (table == table[0]).all():
        return value, value, value
    low, high = stats.bootstrap(
        (np.arange(len(table)),),
        lambda lines, axis: statistic(table[lines]),
        n_resamples=resamples,
        batch=math.ceil(_CELLS_AT_ONCE / table.size),
        method="percentile",
        rng=np.random.default_rng(seed),
    ).confidence_interval
    return value, float(low), float(high)


def bootstrap_interval(
    values: Sequence[float | None], *, resamples: int = RESAMPLES, seed: int = 0
) -> tuple[float, float]:
    """The 95% interval of the mean of the lines that have a value."""
    return estimate([value for value in values if value is not None], resamples=resamples, seed=seed)[1:]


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
    gaps = np.sort([a - b for a, b in zip(first, second, strict=True) if a is not None and b is not None])
    if len(gaps) == 0:
        raise RecoveryError("A paired test needs a line for which both systems have a value.")
    interval = estimate(gaps.tolist(), resamples=resamples, seed=seed)
    p_value = _p_value(gaps, lambda signs: (signs * gaps).mean(axis=-1), resamples, seed)
    return PairedTest(*interval, p_value, n=len(gaps))


def pooled_paired_test(
    first: Sequence, second: Sequence, statistic: Statistic, *, resamples: int = RESAMPLES, seed: int = 0
) -> PairedTest:
    """As `paired_test`, for a `statistic` of all the lines' rows together, such as corpus BLEU."""
    both = np.column_stack([first, second]).astype(float)
    both = both[np.lexsort(both.T)]

    def gap(rows: np.ndarray) -> np.ndarray:
        ours, theirs = np.split(rows, 2, axis=-1)
        return statistic(ours) - statistic(theirs)

    interval = estimate(both.tolist(), gap, resamples=resamples, seed=seed)
    swapped = np.roll(both, both.shape[1] // 2, axis=1)
    p_value = _p_value(
        both, lambda signs: gap(np.where(signs[..., None] > 0, both, swapped)), resamples, seed
    )
    return PairedTest(*interval, p_value, n=len(both))


def _p_value(rows: np.ndarray, difference: Statistic, resamples: int, seed: int) -> float:
    """`difference` takes a sign for each line in each sample: -1 where the two systems trade places."""
    if len(rows) == 1:
        return 1.0
    test = stats.permutation_test(
        (np.ones(len(rows)),),
        lambda signs, axis: np.abs(difference(np.atleast_2d(signs))),
        permutation_type="samples",
        alternative="greater",
        n_resamples=resamples,
        batch=math.ceil(_CELLS_AT_ONCE / rows.size),
        rng=np.random.default_rng(seed),
    )
    return test.pvalue.item()


def _per_line(name: str, values: Sequence[float | None]) -> list[float | None]:
    remedy = "Give a score's `per_line`, which a corpus-level metric lacks."
    listed = checked_list(name, values, object, remedy)
    checked_list(name, [0 if value is None else value for value in listed], Real, remedy)
    return listed
