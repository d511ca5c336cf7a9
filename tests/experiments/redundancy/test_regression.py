from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import comb, expit
from scipy.stats import betabinom

from recovery_hf import RecoveryError
from recovery_hf.experiments.redundancy.config import Regression
from recovery_hf.experiments.redundancy.regression import beta_binomial, fit, summarise

SHORT = Regression(chains=2, warmup=200, draws=250)


def simulate(count, intercepts, slopes, length_effect, item_correlation):
    rng = np.random.default_rng(0)
    task, length = np.arange(count) % len(slopes), rng.normal(size=count)
    pmi = 0.5 * length + 0.75**0.5 * rng.normal(size=count)
    mean = expit(np.take(intercepts, task) + np.take(slopes, task) * pmi + length_effect * length)
    precision = 1 / item_correlation - 1
    consistent = rng.binomial(6, rng.beta(precision * mean, precision * (1 - mean)))
    columns = {"pmi": 100 + 30 * pmi, "length": 15 + 4 * length, "scramblings": 6, "consistent": consistent}
    return pd.DataFrame({"task": [f"t{index}" for index in task], **columns})


def test_known_coefficients_are_recovered():
    intercepts, slopes = [0.0, 0.5, 1.5, 2.0], [1.6, 1.2, 0.8, 0.2]
    draws, facts = fit(simulate(600, intercepts, slopes, -0.6, 0.2), SHORT, 0)
    summary = summarise(draws).set_index("parameter")
    # A slope is for two standard deviations.
    truth = {"length[t0]": -1.2, "item_correlation": 0.2}
    truth |= {f"pmi[t{i}]": 2 * value for i, value in enumerate(slopes)}
    truth |= {f"intercept[t{i}]": value for i, value in enumerate(intercepts)}
    for name, value in truth.items():
        assert abs(summary.estimate[name] - value) < 3 * summary.se[name] < 1.1, name
    assert summary.ci_low["pmi"] < 2 * np.mean(slopes) < summary.ci_high["pmi"]
    assert summary.estimate["intercept_pmi_correlation"] < -0.1
    assert summary.outside_rope["pmi[t0]"] == 1
    assert summary.r_hat.max() < 1.1 and summary.ess.min() > 30
    assert facts["log_bayes_factor_length"] > 2
    assert facts["length_pmi_correlation"] == pytest.approx(0.5, abs=0.07)


def test_one_task_has_no_task_effects_and_nothing_is_found_where_there_is_nothing():
    draws, facts = fit(simulate(1000, [0.0], [0.0], 0.0, 0.8), replace(SHORT, scale=1), 0)
    summary = summarise(draws).set_index("parameter")
    assert list(summary.index) == ["intercept", "pmi", "length", "item_correlation"]
    assert summary.ci_low["pmi"] < 0 < summary.ci_high["pmi"]
    assert summary.outside_rope["pmi"] < 0.2
    assert facts["log_bayes_factor_length"] < 0 == facts["divergences"]
    # Taken for 6,000 independent trials, the scramblings would give an error of 0.03.
    assert summary.se["pmi"] > 0.05


def test_the_likelihood_is_beta_binomial():
    mean, trials, successes = np.array([0.2, 0.9, 0.5]), np.array([6, 6, 4]), np.array([0, 5, 4])
    wanted = betabinom.logpmf(successes, trials, 3 * mean, 3 * (1 - mean)) - np.log(comb(trials, successes))
    assert float(beta_binomial(mean, 3.0, trials, successes)) == pytest.approx(wanted.sum(), rel=1e-5)


def test_too_few_items_are_refused():
    with pytest.raises(RecoveryError, match="needs 10 items"):
        fit(simulate(9, [0.0], [0.0], 0.0, 0.5), SHORT, 0)
