"""A score with its uncertainty, by the jackknife. No random number is drawn, so no verdict depends on one.

Arithmetic on estimates carries the uncertainty along, so a criterion reads as its formula.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

_TAIL = 0.025


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Estimate(np.lib.mixins.NDArrayOperatorsMixin):
    """For each source of noise, such as a test set, `without` has the value with each member left out."""

    value: float
    without: Mapping[Hashable, np.ndarray]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any) -> "Estimate":
        terms = [one if isinstance(one, Estimate) else Estimate(one, {}) for one in inputs]
        with np.errstate(invalid="ignore", divide="ignore"):
            without = {
                source: ufunc(*(term.without.get(source, term.value) for term in terms))
                for source in dict.fromkeys(source for term in terms for source in term.without)
            }
            return Estimate(float(ufunc(*(term.value for term in terms))), without)

    def clipped(self, low: float = 0, high: float = 1) -> "Estimate":
        without = {source: values.clip(low, high) for source, values in self.without.items()}
        return Estimate(float(np.clip(self.value, low, high)), without)


def mean_of(values: np.ndarray, sample: Hashable, system: Hashable) -> Estimate:
    """The mean of `values`, which has a row for each seed and a column for each line, or NaN.

    Estimates of one `sample` leave out the same line, and those of one `system` the same seed, so their
    differences are paired.
    """
    known, filled, seeds = ~np.isnan(values), np.nan_to_num(values), len(values)
    sums, counts = filled.sum(axis=1, keepdims=True), known.sum(axis=1, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        by_seed = (sums / counts).ravel()
        by_line = ((sums - filled) / (counts - known)).mean(axis=0)
    without: dict[Hashable, np.ndarray] = {("lines", sample, len(by_line)): by_line}
    if seeds > 1:
        without["seeds", system, seeds] = (by_seed.sum() - by_seed) / (seeds - 1)
    return Estimate(float(by_seed.mean()), without)


def interval(estimate: Estimate, comparisons: int = 1) -> Interval:
    """At 95%, by Student's t with Satterthwaite's degrees of freedom, and Bonferroni's for `comparisons`."""
    value, sources = estimate.value, list(estimate.without.values())
    if not np.isfinite(np.concatenate([[value], *sources])).all():
        return Interval(value if np.isfinite(value) else np.nan, -np.inf, np.inf)
    variances = np.array([(len(source) - 1) * source.var() for source in sources])
    if variances.sum() < 1e-20:
        return Interval(value, value, value)
    # A line that has no value, or lies outside a bin, changes nothing and gives no degree of freedom.
    freedoms = np.array([max(np.sum(abs(source - value) > 1e-12) - 1, 1) for source in sources])
    freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()
    reach = float(stats.t.isf(_TAIL / comparisons, freedom) * np.sqrt(variances.sum()))
    return Interval(value, value - reach, value + reach)


def smallest(margins: Sequence[Estimate]) -> Interval:
    """The least of some margins that must all be met.

    One margin is enough to refute them all, so the upper end allows for their number.
    """
    values, lows, _ = np.array([interval(margin) for margin in margins]).T
    high = min(interval(margin, len(margins)).high for margin in margins)
    return Interval(float(values.min()), float(lows.min()), high)
