"""Reading a stored fit."""

import io

import numpy as np
import pandas as pd
from scipy.special import expit

from recovery_hf.experiments.redundancy.analyses import item_table
from recovery_hf.experiments.redundancy.regression import obstacle
from recovery_hf.experiments.redundancy.results import NEEDS_NUMPYRO, Results
from recovery_hf.report.page import Unsupported
from recovery_hf.runs.stage import Stored
from recovery_hf.scoring.catalogue import title

_LEAST_ESS, _MOST_R_HAT = 400, 1.01


def fitted(results: Results) -> tuple[Stored, pd.DataFrame]:
    """The main fit, and its items."""
    if not results.tasks:
        raise Unsupported(
            "It needs a reordering model, and the `consistency`, `pmi` and `regression` stages."
        )
    if results.regression is None:
        reason = obstacle(item_table(results.tasks, "pmi")[0])
        raise Unsupported(reason or f"The `regression` stage has not run. {NEEDS_NUMPYRO}")
    items = item_table(results.tasks, results.regression.settings["predictor"])[0]
    if items.task.unique().tolist() != results.regression.facts["tasks"]:
        raise Unsupported(
            "The stored regression is of other tasks. Remove the `regression` folder and run again."
        )
    return results.regression, items


def summary_of(fit: Stored) -> pd.DataFrame:
    return pd.read_json(io.StringIO(fit.facts["summary"]))


def predictor_of(fit: Stored) -> str:
    return title(fit.settings["predictor"])


def scale_of(fit: Stored) -> int:
    """How many standard deviations a coefficient is for. Release 0.1.0 stored none, and used one."""
    return fit.facts.get("scale", 1)


def with_ends(draws: pd.Series) -> tuple[float, float, float]:
    """The mean, and the ends of its 95% interval."""
    return float(draws.mean()), float(draws.quantile(0.025)), float(draws.quantile(0.975))


def curve(fit: Stored, predictor: np.ndarray, task: str | None = None) -> np.ndarray:
    """Consistency at the mean length, as [draws, points]."""
    draws, (mean, unit) = fit.table, fit.facts["scales"]["pmi"]
    intercept, slope = (draws.get(f"{name}[{task}]", draws[name]).to_numpy() for name in ("intercept", "pmi"))
    return expit(intercept[:, None] + slope[:, None] * (predictor - mean) / unit)


def diagnostics(fit: Stored) -> str:
    summary = summary_of(fit)
    return (
        f"R-hat is at most {summary.r_hat.max():.3f}, the effective sample size at least "
        f"{summary.ess.min():,.0f}, and {fit.facts['divergences']} of {len(fit.table):,} draws diverged."
    )


def sampling_warning(fit: Stored) -> str | None:
    summary = summary_of(fit)
    if fit.facts["divergences"] or summary.r_hat.max() > _MOST_R_HAT or summary.ess.min() < _LEAST_ESS:
        return (
            f"In the fit for {predictor_of(fit)}, the chains may not have converged: {diagnostics(fit)} "
            "Raise `warmup` and `draws`."
        )
    return None
