"""Bootstrap intervals and a paired test. Both are seeded, and neither depends on the order of the lines."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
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
        batch=_batch(table),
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
    if len(gaps) == 1:
        return PairedTest(*interval, p_value=1.0, n=1)
    test = stats.permutation_test(
        (gaps,),
        lambda signed, axis: np.abs(signed.mean(axis=axis)),
        permutation_type="samples",
        alternative="greater",
        n_resamples=resamples,
        batch=_batch(gaps),
        rng=np.random.default_rng(seed),
    )
    return PairedTest(*interval, p_value=float(test.pvalue), n=len(gaps))


def pooled_paired_test(
    first: Sequence, second: Sequence, statistic: Statistic, *, resamples: int = RESAMPLES, seed: int = 0
) -> PairedTest:
    """As `paired_test`, for a `statistic` of all the lines' rows together, such as corpus BLEU."""
    both = np.hstack([first, second]).astype(float)
    both = both[np.lexsort(both.T)]

    def gap(rows: np.ndarray) -> np.ndarray:
        ours, theirs = np.split(rows, 2, axis=-1)
        return statistic(ours) - statistic(theirs)

    interval = estimate(both.tolist(), gap, resamples=resamples, seed=seed)
    if len(both) == 1:
        return PairedTest(*interval, p_value=1.0, n=1)
    swapped = np.roll(both, both.shape[1] // 2, axis=1)
    test = stats.permutation_test(
        (np.ones(len(both)),),
        lambda signs, axis: np.abs(gap(np.where(np.atleast_2d(signs)[..., None] > 0, both, swapped))),
        permutation_type="samples",
        alternative="greater",
        n_resamples=resamples,
        batch=_batch(both),
        rng=np.random.default_rng(seed),
    )
    return PairedTest(*interval, p_value=test.pvalue.item(), n=len(both))


def _per_line(name: str, values: Sequence[float | None]) -> list[float | None]:
    remedy = "Give a score's `per_line`, which a corpus-level metric lacks."
    listed = checked_list(name, values, object, remedy)
    checked_list(name, [0 if value is None else value for value in listed], Real, remedy)
    return listed


def _batch(table: np.ndarray) -> int:
    return math.ceil(_CELLS_AT_ONCE / table.size)
