import numpy as np
import pytest
from scipy import stats

from recovery_hf import RecoveryError, paired_test
from recovery_hf.core.intervals import estimate, ratio

VALUES = np.random.default_rng(0).normal(size=400).tolist()


def test_the_interval_of_a_normal_mean_is_two_standard_errors_wide():
    centre, error = np.mean(VALUES), np.std(VALUES) / 20
    wanted = centre - 1.96 * error, centre + 1.96 * error
    assert estimate(VALUES, resamples=5000)[1:] == pytest.approx(wanted, abs=0.1 * error)


def test_the_interval_follows_the_seed_and_not_the_order():
    assert estimate(VALUES) == estimate(VALUES[::-1]) != estimate(VALUES, seed=1)
    assert estimate([0.5]) == (0.5, 0.5, 0.5)


def test_there_is_no_interval_if_a_resample_has_no_value():
    with np.errstate(invalid="ignore"):
        value, *ends = estimate([(0, 0), (0, 0), (1, 2), (1, 4), (1, 3), (2, 3)], ratio, resamples=10_000)
    assert value == 5 / 12 and np.isnan(ends).all()


def test_pairing_finds_a_small_steady_gain_in_noisy_lines():
    gains = np.random.default_rng(1).normal(0.01, 0.02, size=400)
    test = paired_test((VALUES + gains).tolist(), VALUES)
    assert 0 < test.ci_low < test.difference < test.ci_high < 0.02
    assert test.p_value == pytest.approx(1 / 1001)


@pytest.mark.parametrize(
    ("first", "second", "p_value", "n"),
    [
        ([1] * 5, [0] * 5, 2 / 2**5, 5),
        ([0] * 5, [1] * 5, 2 / 2**5, 5),
        ([1, 0, 1], [1, 0, 1], 1, 3),
        ([1, None, 1], [0, 0, None], 1, 1),
    ],
)
def test_small_samples_get_the_exact_p_value(first, second, p_value, n):
    test = paired_test(first, second)
    assert (test.p_value, test.n) == (p_value, n)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ([1], [1, 2], "same lines"),
        ([None], [1], "both systems"),
        ([float("nan")], [1], "missing or infinite"),
    ],
)
def test_what_cannot_be_paired_is_refused(first, second, message):
    with pytest.raises(RecoveryError, match=message):
        paired_test(first, second)


@pytest.mark.parametrize(("lines", "resamples"), [(6, 2), (6, 100), (13, 999), (400, 1000)])
def test_intervals_and_p_values_are_scipys(lines, resamples):
    values = np.sort(VALUES[:lines])
    settings = {"n_resamples": resamples, "vectorized": True}
    interval = stats.bootstrap([values], np.mean, method="percentile", rng=7, **settings).confidence_interval
    swaps = stats.permutation_test(
        [values],
        lambda signed, axis: abs(signed.mean(axis)),
        permutation_type="samples",
        alternative="greater",
        rng=7,
        **settings,
    )
    test = paired_test(values.tolist(), [0] * lines, resamples=resamples, seed=7)
    assert (test.ci_low, test.ci_high, test.p_value) == pytest.approx((*interval, swaps.pvalue), rel=1e-12)
