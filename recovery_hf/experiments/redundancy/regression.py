"""The Bayesian mixed-effects logistic regression of consistency on PMI and length.

An item's scramblings share its difficulty, so their count of consistent answers is beta-binomial. That is an
item effect integrated out: it costs no parameter an item, and leaves the coefficients on the paper's scale.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import digamma, expit, logsumexp
from scipy.stats import betabinom

from recovery_hf.experiments.redundancy.config import Regression

ROPE = 0.18
_PRIOR_SD = {"intercept": 2.5, "pmi": 2.5, "length": 1.0}
_TASK_SD_SCALE, _LKJ = 1.5, 2
_PRIOR_DRAWS = 20_000
_CENTRED_FROM = 150  # Items a task.


def fit(items: pd.DataFrame, settings: Regression, seed: int) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The posterior draws, a column a parameter, and what is needed to read them."""
    codes, tasks = pd.factorize(items.task)
    scales, standard = {}, {}
    for name in ("pmi", "length"):
        mean, unit = scales[name] = float(items[name].mean()), settings.scale * float(items[name].std())
        # Where all items have one length, it explains nothing and is left out.
        if unit > 1e-9:
            standard[name] = ((items[name] - mean) / unit).to_numpy()
    slopes = [name for name in standard if name == "pmi" or settings.length_slopes]
    varying = ["intercept", *slopes] if len(tasks) > 1 else []
    counts = items.scramblings.to_numpy(), items.consistent.to_numpy()
    model = partial(_model, standard, varying, codes, *counts)
    samples, divergences = _sample(model, len(items) >= _CENTRED_FROM * len(tasks), settings, seed)
    columns = {"chain": np.repeat(np.arange(settings.chains) + 1, settings.draws)}
    overall = ("intercept", *standard, "item_correlation", *(f"{name}_sd" for name in varying))
    columns |= {name: samples[name] for name in (*overall, "intercept_pmi_correlation") if name in samples}
    for name in varying:
        columns |= {f"{name}[{task}]": samples[f"task_{name}"][:, i] for i, task in enumerate(tasks)}
    draws = pd.DataFrame(columns)
    facts: dict[str, Any] = {
        "tasks": list(tasks),
        "items": len(items),
        "scales": scales,
        "divergences": divergences,
        "length_pmi_correlation": None,
        "log_bayes_factor_length": None,
    }
    if "length" in standard:
        facts["length_pmi_correlation"] = float(items.pmi.corr(items.length))
        facts["log_bayes_factor_length"] = log_bayes_factor(items, standard, draws.mean())
    return draws, facts


def _sample(model: Callable, centred: bool, settings: Regression, seed: int) -> tuple[dict[str, Any], int]:
    """Each site's draws, and how many diverged."""
    import jax
    from numpyro.handlers import reparam
    from numpyro.infer import MCMC, NUTS
    from numpyro.infer.reparam import LocScaleReparam

    # The same model either way: centred intercepts sample well on much data, non-centred ones on little.
    offsets = {} if centred else {"task_intercept": LocScaleReparam(0)}
    sampler = MCMC(
        NUTS(reparam(model, offsets), target_accept_prob=0.95, dense_mass=True),
        num_warmup=settings.warmup,
        num_samples=settings.draws,
        num_chains=settings.chains,
        # One chain after another, as with "sequential", but compiled once and not once a chain.
        chain_method=lambda chain: partial(jax.lax.map, chain),
        progress_bar=False,
    )
    with jax.enable_x64():
        sampler.run(jax.random.key(seed), extra_fields=["diverging"])
        samples = {name: np.asarray(values) for name, values in sampler.get_samples().items()}
        return samples, int(sampler.get_extra_fields()["diverging"].sum())


def _model(standard: Mapping[str, Any], varying: list[str], task: Any, trials: Any, consistent: Any) -> None:
    from jax.nn import sigmoid
    from numpyro import distributions as dist
    from numpyro import factor, sample

    effects = {name: sample(name, dist.Normal(0, _PRIOR_SD[name])) for name in ("intercept", *standard)}
    if varying:
        by_task = _task_effects({name: effects[name] for name in varying}, int(task.max()) + 1)
        effects |= {name: values[task] for name, values in by_task.items()}
    logit = effects["intercept"] + sum(effects[name] * values for name, values in standard.items())
    if trials.max() == 1:
        sample("consistent", dist.Bernoulli(logits=logit), obs=consistent)
    else:
        precision = 1 / sample("item_correlation", dist.Uniform(0, 1)) - 1
        factor("consistent", beta_binomial(sigmoid(logit), precision, trials, consistent))


def _task_effects(overall: Mapping[str, Any], tasks: int) -> dict[str, Any]:
    """Each task's intercept and slopes: jointly normal around the `overall` ones, the intercept first."""
    import jax.numpy as jnp
    from numpyro import deterministic, sample
    from numpyro import distributions as dist

    intercept, *slopes = overall
    sd = {name: sample(f"{name}_sd", dist.HalfNormal(_TASK_SD_SCALE)) for name in overall}
    cholesky = sample("cholesky", dist.LKJCholesky(len(overall), _LKJ))
    deterministic("intercept_pmi_correlation", cholesky[1, 0])
    around = dist.Normal(jnp.full(tasks, overall[intercept]), sd[intercept])
    effects = {intercept: sample("task_intercept", around.to_event(1))}
    # Slopes are never centred: they may hardly differ between tasks, and centred ones would then diverge.
    noise = sample("noise", dist.Normal(jnp.zeros((len(slopes), tasks))).to_event(2))
    correlated = cholesky[1:] @ jnp.vstack([(effects[intercept] - overall[intercept]) / sd[intercept], noise])
    for name, offsets in zip(slopes, correlated, strict=True):
        effects[name] = deterministic(f"task_{name}", overall[name] + sd[name] * offsets)
    return effects


def beta_binomial(mean: Any, precision: Any, trials: np.ndarray, successes: np.ndarray) -> Any:
    """The log-likelihood but for a constant, as draws from an urn: gamma functions are far slower."""
    import jax.numpy as jnp

    draw = np.arange(trials.max())[:, None]
    success, made = draw < successes, draw < trials
    balls = precision * jnp.where(success, mean, 1 - mean) + np.where(success, draw, draw - successes)
    return jnp.log(jnp.where(made, balls / (precision + draw), 1)).sum()


def log_bayes_factor(items: pd.DataFrame, standard: Mapping[str, np.ndarray], means: pd.Series) -> float:
    """ln of the evidence for the model with length over that with no effect of length, in any task.

    The likelihood is taken as normal in the coefficients, around their posterior `means`. They are then
    integrated out exactly, and the tasks' standard deviations and correlations by draws from their prior.
    """
    names = ["intercept", *standard]
    design = np.column_stack([np.ones(len(items)), *standard.values()])
    likelihoods = []
    for task, rows in items.groupby("task").indices.items():
        centre = np.array([means.get(f"{name}[{task}]", means[name]) for name in names])
        # With one scrambling an item, the correlation has no effect and is not fitted.
        precision = 1 / means.get("item_correlation", 0.5) - 1
        likelihoods.append(_as_normal(items.iloc[rows], design[rows], centre, precision))
    rng = np.random.default_rng(0)
    # Products of random unit vectors of this length have the LKJ distribution.
    factors = rng.normal(size=(_PRIOR_DRAWS, len(names), len(names) + 2 * _LKJ - 1))
    factors /= np.linalg.norm(factors, axis=-1, keepdims=True)
    varying = [f"{name}_sd" in means for name in names]
    task_sd = np.where(varying, np.abs(rng.normal(0, _TASK_SD_SCALE, (_PRIOR_DRAWS, len(names)))), 0)

    def log_evidence(present: list[bool]) -> float:
        scaled = np.where(present, task_sd, 0)[..., None] * factors
        by_task = [
            _integrated(linear, information, scaled @ scaled.mT) for linear, information in likelihoods
        ]
        total, linear, information = (np.sum(parts, axis=0) for parts in zip(*by_task, strict=True))
        overall = np.diag(np.where(present, [_PRIOR_SD[name] ** 2 for name in names], 0))
        return float(logsumexp(total + _integrated(linear, information, overall)[0]))

    return log_evidence([True] * len(names)) - log_evidence([name != "length" for name in names])


def _as_normal(items: pd.DataFrame, design: np.ndarray, centre: np.ndarray, precision: float) -> tuple:
    """b and H, such that the log-likelihood of coefficients x near `centre` is bᵀx − xᵀHx/2 + c."""
    mean, trials = expit(design @ centre), items.scramblings.to_numpy()
    right, wrong = precision * mean, precision * expit(-design @ centre)

    def score(count: np.ndarray) -> np.ndarray:
        change = digamma(right + count) - digamma(right) - digamma(wrong + trials - count) + digamma(wrong)
        return mean * wrong * change

    counts = np.arange(trials.max() + 1)[:, None]
    fisher = (betabinom.pmf(counts, trials, right, wrong) * score(np.minimum(counts, trials)) ** 2).sum(0)
    information = design.T * fisher @ design
    linear = design.T @ score(items.consistent.to_numpy()) + information @ centre
    return linear[:, None], information


def _integrated(linear: np.ndarray, information: np.ndarray, covariance: np.ndarray) -> tuple:
    """The constant, b and H of such a likelihood as a function of m, where x is Normal(m, `covariance`)."""
    shrink = np.linalg.inv(np.eye(information.shape[-1]) + information @ covariance)
    constant = (linear.mT @ covariance @ shrink @ linear)[..., 0, 0] + np.linalg.slogdet(shrink).logabsdet
    return constant / 2, shrink @ linear, shrink @ information


def summarise(draws: pd.DataFrame) -> pd.DataFrame:
    """A row a parameter. The ROPE applies to coefficients, and is the share of all draws outside it."""
    from numpyro.diagnostics import effective_sample_size, split_gelman_rubin

    values = draws.drop(columns="chain")
    chains = values.to_numpy().reshape(draws.chain.nunique(), -1, values.shape[1])
    coefficients = values.filter(regex=r"^(intercept|pmi|length)(\[|$)")
    columns = {
        "estimate": values.mean(),
        "se": values.std(),
        "ci_low": values.quantile(0.025),
        "ci_high": values.quantile(0.975),
        "outside_rope": (coefficients.abs() > ROPE).mean(),
        "r_hat": split_gelman_rubin(chains),
        "ess": effective_sample_size(chains),
    }
    return pd.DataFrame(columns, index=values.columns).reset_index(names="parameter")
