"""A score with its uncertainty, as an array of draws: first the score itself, then its resamples.

Arithmetic on such arrays carries the uncertainty along, so a criterion reads as its formula.
"""

import zlib
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

Draws = np.ndarray
RESAMPLES = 2000
_TAIL = 0.025


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


def seeded(*key: Hashable) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(repr([str(part) for part in key]).encode()))


def mean_draws(values: np.ndarray, sample: Hashable, system: Hashable) -> Draws:
    """The mean of `values`, which has a row for each seed and a column for each line, or NaN.

    Scores of one `sample` resample the same lines, so their differences are paired. Seeds are too few to
    resample: their standard error enters with Student's t, and alike for all scores of one `system`.
    """
    known, counts = ~np.isnan(values), _line_counts(sample, values.shape[1])
    with np.errstate(invalid="ignore"):
        by_seed = (counts @ np.where(known, values, 0).T) / (counts @ known.T)
    draws, seeds = by_seed.mean(axis=1), len(values)
    if seeds > 1:
        rng = seeded(system)
        normal = rng.standard_normal((RESAMPLES, seeds)) @ (by_seed[0] - draws[0])
        draws[1:] += normal / np.sqrt(seeds * rng.chisquare(seeds - 1, RESAMPLES))
    return draws


@lru_cache(maxsize=8)
def _line_counts(sample: Hashable, lines: int) -> np.ndarray:
    resampled = seeded(sample).multinomial(lines, np.full(lines, 1 / lines), RESAMPLES)
    return np.vstack([np.ones(lines), resampled])


def share(part: Draws, whole: Draws) -> Draws:
    """NaN where there is no whole to take a share of."""
    return part / np.where(whole > 0, whole, np.nan)


def interval(draws: Draws) -> Interval:
    return smallest([draws])


def smallest(margins: Sequence[Draws]) -> Interval:
    """The least of some margins that must all be met, with its 95% interval.

    One margin is enough to refute them all, so the upper end allows for their number (Bonferroni).
    A resample in which a margin has no value counts against both verdicts.
    """
    table = np.array(margins)
    unknown, resamples = np.isnan(table[:, 1:]), table[:, 1:]
    lows = np.quantile(np.where(unknown, -np.inf, resamples), _TAIL, axis=1, method="lower")
    highs = np.quantile(np.where(unknown, np.inf, resamples), 1 - _TAIL / len(table), axis=1, method="higher")
    return Interval(float(table[:, 0].min()), float(lows.min()), float(highs.min()))
