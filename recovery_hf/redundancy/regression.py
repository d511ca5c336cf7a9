"""The Bayesian mixed-effects logistic regression of consistency on PMI and length.

An item's scramblings share its difficulty, so their count of consistent answers is beta-binomial. That is an
item effect integrated out: it costs no parameter an item, and leaves the coefficients on the paper's scale.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from recovery_hf.errors import RecoveryError
from recovery_hf.redundancy.config import Regression
from recovery_hf.stages import Stored

ROPE = 0.18
MIN_ITEMS = 10
LENGTH_PRIOR_SD = 1.0
_CENTRED_FROM = 150  # Items a task.


def item_table(tasks: Mapping[str, tuple[Stored, Stored]], predictor: str) -> tuple[pd.DataFrame, int]:
    """From each task's consistency and PMI, the items that count; and how many were too long to."""
    tables = []
    for name, (consistency, pmi) in tasks.items():
        means = pmi.table.groupby("row")[[predictor, "words"]].mean(skipna=False)
        right = consistency.table.loc[consistency.table.correct, ["row", "scramblings", "consistent"]]
        tables.append(right.join(means.set_axis(["pmi", "length"], axis=1), on="row").assign(task=name))
    items = pd.concat(tables, ignore_index=True)[
        ["task", "row", "pmi", "length", "scramblings", "consistent"]
    ]
    usable = items.pmi.notna() & (items.scramblings > 0)
    return items[usable].reset_index(drop=True), int((~usable).sum())


def obstacle(items: pd.DataFrame) -> str | None:
    """Why these items cannot be fitted, if they cannot."""
    if len(items) < MIN_ITEMS:
        return f"It needs {MIN_ITEMS} items that the classifier gets right, and has {len(items)}."
    if np.isclose(items.pmi.std(), 0):
        return "It needs items that differ in PMI."
    return None


def fit(items: pd.DataFrame, settings: Regression, seed: int) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The posterior draws, a column a parameter, and what is needed to read them."""
    import jax
    from numpyro.handlers import reparam
    from numpyro.infer import MCMC, NUTS
    from numpyro.infer.reparam import LocScaleReparam

    if reason := obstacle(items):
        raise RecoveryError(f"The regression cannot be fitted. {reason}")
    codes, tasks = pd.factorize(items.task)
    scales = {name: (float(items[name].mean()), float(items[name].std())) for name in ("pmi", "length")}
    # Where all items have one length, it explains nothing and is left out.
    standard = {
        name: ((items[name] - mean) / sd).to_numpy() for name, (mean, sd) in scales.items() if sd > 1e-9
    }
    # The same model either way: centred task effects sample well on much data, non-centred ones on little.
    sparse = len(items) < _CENTRED_FROM * len(tasks)
    offsets = {name: LocScaleReparam(0) for name in ("task_intercept", "task_pmi") if sparse}
    counts = items.scramblings.to_numpy(), items.consistent.to_numpy()
    model = reparam(partial(_model, standard, codes, len(tasks), *counts), offsets)
    sampler = MCMC(
        NUTS(model, target_accept_prob=0.95, dense_mass=True),
        num_warmup=settings.warmup,
        num_samples=settings.draws,
        num_chains=settings.chains,
        chain_method="sequential",
        progress_bar=False,
    )
    with jax.enable_x64():
        sampler.run(jax.random.key(seed), extra_fields=["diverging"])
        samples = {name: np.asarray(values) for name, values in sampler.get_samples().items()}
        divergences = int(sampler.get_extra_fields()["diverging"].sum())
    columns = {"chain": np.repeat(np.arange(settings.chains) + 1, settings.draws)}
    columns |= {
        name: samples[name] for name in ("intercept", *standard, "item_correlation") if name in samples
    }
    if len(tasks) > 1:
        columns |= {name: samples[name] for name in ("intercept_sd", "pmi_sd", "intercept_pmi_correlation")}
        for name in ("intercept", "pmi"):
            columns |= {f"{name}[{task}]": samples[f"task_{name}"][:, i] for i, task in enumerate(tasks)}
    facts = {
        "tasks": list(tasks),
        "items": len(items),
        "scales": scales,
        "divergences": divergences,
        "length_pmi_correlation": float(items.pmi.corr(items.length)) if "length" in standard else None,
        "log_bayes_factor_length": log_bayes_factor(samples["length"]) if "length" in standard else None,
    }
    return pd.DataFrame(columns), facts


def _model(standard: Mapping[str, Any], task: Any, tasks: int, trials: Any, consistent: Any) -> None:
    import jax.numpy as jnp
    from jax.nn import sigmoid
    from numpyro import deterministic, factor, sample
    from numpyro import distributions as dist

    intercept, slope = sample("intercept", dist.Normal(0, 2.5)), sample("pmi", dist.Normal(0, 2.5))
    if tasks > 1:
        first, second = (sample(f"{name}_sd", dist.HalfNormal(1.5)) for name in ("intercept", "pmi"))
        # LKJ(2) for two dimensions; the bivariate normal is a marginal times a conditional.
        correlation = deterministic("intercept_pmi_correlation", 2 * sample("unit", dist.Beta(2, 2)) - 1)
        intercepts = sample("task_intercept", dist.Normal(jnp.full(tasks, intercept), first).to_event(1))
        expected = slope + correlation * second * (intercepts - intercept) / first
        slopes = sample("task_pmi", dist.Normal(expected, second * (1 - correlation**2) ** 0.5).to_event(1))
        intercept, slope = intercepts[task], slopes[task]
    logit = intercept + slope * standard["pmi"]
    if "length" in standard:
        logit += sample("length", dist.Normal(0, LENGTH_PRIOR_SD)) * standard["length"]
    precision = 1 / sample("item_correlation", dist.Uniform(0, 1)) - 1
    factor("consistent", beta_binomial(sigmoid(logit), precision, trials, consistent))


def beta_binomial(mean: Any, precision: Any, trials: np.ndarray, successes: np.ndarray) -> Any:
    """The log-likelihood but for a constant, as draws from an urn: gamma functions are far slower."""
    import jax.numpy as jnp

    draw = np.arange(trials.max())[:, None]
    success, made = draw < successes, draw < trials
    balls = precision * jnp.where(success, mean, 1 - mean) + np.where(success, draw, draw - successes)
    return jnp.log(jnp.where(made, balls / (precision + draw), 1)).sum()


def log_bayes_factor(length: np.ndarray) -> float:
    """ln of the evidence for the model with length over that without, by Savage and Dickey.

    The posterior's density at 0 is a normal one's: a kernel estimate fails in the tail.
    """
    mean, sd = float(length.mean()), float(length.std(ddof=1))
    return float(np.log(sd / LENGTH_PRIOR_SD) + (mean / sd) ** 2 / 2)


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
