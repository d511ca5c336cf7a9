from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import comb, expit, logsumexp
from scipy.stats import betabinom

from recovery_hf.experiments.redundancy.config import Regression
from recovery_hf.experiments.redundancy.regression import beta_binomial, fit, log_bayes_factor, summarise

SHORT = Regression(chains=2, warmup=200, draws=250)


def simulate(count, intercepts, slopes, length_slopes, item_correlation):
    rng = np.random.default_rng(0)
    task, length = np.arange(count) % len(slopes), rng.normal(size=count)
    pmi = 0.5 * length + 0.75**0.5 * rng.normal(size=count)
    mean = expit(
        np.take(intercepts, task) + np.take(slopes, task) * pmi + np.take(length_slopes, task) * length
    )
    precision = 1 / item_correlation - 1
    consistent = rng.binomial(6, rng.beta(precision * mean, precision * (1 - mean)))
    columns = {"pmi": 100 + 30 * pmi, "length": 15 + 4 * length, "scramblings": 6, "consistent": consistent}
    return pd.DataFrame({"task": [f"t{index}" for index in task], **columns})


def test_known_coefficients_are_recovered_and_none_is_found_where_there_is_none():
    intercepts, slopes = [0.0, 0.5, 1.5, 2.0], [1.6, 1.2, 0.8, 0.0]
    draws, facts = fit(simulate(600, intercepts, slopes, [-0.6] * 4, 0.2), SHORT, 0)
    summary = summarise(draws).set_index("parameter")
    # A slope is for two standard deviations.
    truth = {"length[t0]": -1.2, "item_correlation": 0.2}
    truth |= {f"pmi[t{i}]": 2 * value for i, value in enumerate(slopes)}
    truth |= {f"intercept[t{i}]": value for i, value in enumerate(intercepts)}
    for name, value in truth.items():
        assert abs(summary.estimate[name] - value) < 3 * summary.se[name] < 1.3, name
    assert summary.ci_low["pmi"] < 2 * np.mean(slopes) < summary.ci_high["pmi"]
    assert summary.estimate["intercept_pmi_correlation"] < -0.1
    assert summary.outside_rope["pmi[t0]"] == 1 and summary.ci_low["pmi[t3]"] < 0 < summary.ci_high["pmi[t3]"]
    assert summary.r_hat.max() < 1.1 and summary.ess.min() > 30
    assert facts["log_bayes_factor_length"] > 2
    assert facts["length_pmi_correlation"] == pytest.approx(0.5, abs=0.07)


def test_one_task_has_no_task_effects(unsampled):
    draws, facts = fit(simulate(20, [0.0], [0.0], [0.0], 0.8), replace(SHORT, scale=1), 0)
    assert list(summarise(draws).parameter) == ["intercept", "pmi", "length", "item_correlation"]
    assert facts["scales"]["pmi"][1] == pytest.approx(30, rel=0.3)


def test_the_likelihood_is_beta_binomial():
    mean, trials, successes = np.array([0.2, 0.9, 0.5]), np.array([6, 6, 4]), np.array([0, 5, 4])
    wanted = betabinom.logpmf(successes, trials, 3 * mean, 3 * (1 - mean)) - np.log(comb(trials, successes))
    assert float(beta_binomial(mean, 3.0, trials, successes)) == pytest.approx(wanted.sum(), rel=1e-5)


def bayes_factor(count, length_slopes):
    """Expanded around the true coefficients, which is where a fit's means lie."""
    tasks = len(length_slopes)
    items = simulate(count, [0.5] * tasks, [0.0] * tasks, length_slopes, 0.2)
    standard = {"pmi": (items.pmi - 100).to_numpy() / 30, "length": (items.length - 15).to_numpy() / 4}
    means = {"intercept": 0.5, "pmi": 0, "length": np.mean(length_slopes), "item_correlation": 0.2}
    if tasks > 1:
        means |= {f"length[t{task}]": slope for task, slope in enumerate(length_slopes)}
        means |= dict.fromkeys(("intercept_sd", "pmi_sd", "length_sd"), 1)
    return items, standard, log_bayes_factor(items, standard, pd.Series(means))


def test_length_is_favoured_though_its_slopes_cancel_and_not_where_it_has_none():
    assert bayes_factor(400, [2.5, -2.5, 2.5, -2.5])[2] > 20
    assert bayes_factor(400, [0, 0, 0, 0])[2] < -2


@pytest.mark.parametrize("slope", [0, 0.4])
def test_the_bayes_factor_is_the_ratio_of_the_two_models_evidence(slope):
    items, standard, found = bayes_factor(40, [slope])
    design = np.column_stack([np.ones(len(items)), *standard.values()])

    def log_evidence(prior_sd):
        # Importance sampling, with the exact likelihood.
        draws = np.random.default_rng(0).normal(0, 0.5, (8000, len(prior_sd)))
        log_weights = (
            np.log(0.5 / np.array(prior_sd)) + ((draws / 0.5) ** 2 - (draws / prior_sd) ** 2) / 2
        ).sum(1)
        mean = expit(draws @ design[:, : len(prior_sd)].T)
        return logsumexp(log_weights + betabinom.logpmf(items.consistent, 6, 4 * mean, 4 * (1 - mean)).sum(1))

    assert found == pytest.approx(log_evidence([2.5, 2.5, 1]) - log_evidence([2.5, 2.5]), abs=0.3)
