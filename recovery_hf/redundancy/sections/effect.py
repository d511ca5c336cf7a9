"""The redundancy effect: the regression's estimates, and figures 2, 4, 5 and 6."""

import io
import math

import numpy as np
import pandas as pd
from scipy.special import expit

from recovery_hf.redundancy.published import PAPER_TASKS, PMI_EFFECT, title
from recovery_hf.redundancy.regression import ROPE, item_table, obstacle
from recovery_hf.redundancy.results import NEEDS_NUMPYRO, Results
from recovery_hf.report.page import Figure, Section, Table, Unsupported
from recovery_hf.report.plots import COLOURS, look, panels
from recovery_hf.report.tables import number, with_interval
from recovery_hf.scoring.catalogue import CATALOGUE
from recovery_hf.stages import Stored

_LEAST_ESS, _MOST_R_HAT = 400, 1.01


def summary_of(regression: Stored) -> pd.DataFrame:
    return pd.read_json(io.StringIO(regression.facts["summary"]))


def sampling_warning(regression: Stored) -> str | None:
    summary, divergences = summary_of(regression), regression.facts["divergences"]
    if divergences or summary.r_hat.max() > _MOST_R_HAT or summary.ess.min() < _LEAST_ESS:
        return f"The chains may not have converged: {_diagnostics(regression)} Raise `warmup` and `draws`."
    return None


def _diagnostics(regression: Stored) -> str:
    summary = summary_of(regression)
    return (
        f"R-hat is at most {summary.r_hat.max():.3f}, the effective sample size at least "
        f"{summary.ess.min():,.0f}, and {regression.facts['divergences']} of {len(regression.table):,} "
        "draws diverged."
    )


def _fitted(results: Results) -> tuple[Stored, pd.DataFrame]:
    tasks = {
        name: (found, results.pmi[name]) for name, found in results.consistency.items() if name in results.pmi
    }
    if not tasks:
        raise Unsupported("It needs the `consistency`, `pmi` and `regression` stages.")
    if results.regression is None:
        reason = obstacle(item_table(tasks, "pmi")[0])
        raise Unsupported(reason or f"The `regression` stage has not run. {NEEDS_NUMPYRO}")
    items = item_table(tasks, results.regression.settings["predictor"])[0]
    if items.task.unique().tolist() != results.regression.facts["tasks"]:
        raise Unsupported(
            "The stored regression is of other tasks. Remove the `regression` folder and run again."
        )
    return results.regression, items


def effect(results: Results) -> Section:
    regression, items = _fitted(results)
    summary, facts = summary_of(regression), regression.facts
    slope = summary.set_index("parameter").loc["pmi"]
    verdict = (
        "rises with" if slope.ci_low > 0 else "falls with" if slope.ci_high < 0 else "has no clear link to"
    )
    shown = pd.DataFrame(
        {
            "parameter": summary.parameter,
            "estimate [95%]": list(map(with_interval, summary.estimate, summary.ci_low, summary.ci_high)),
            "SE": summary.se,
            f"outside ±{ROPE}": summary.outside_rope,
            "R-hat": summary.r_hat.map("{:.3f}".format),
            "ESS": summary.ess,
            "paper": [PMI_EFFECT if name == "pmi" else None for name in summary.parameter],
        }
    )
    notes = [
        f"The fit has {facts['items']:,} items; {facts['too_long_items']} more were too long for a model. "
        f"Coefficients are in log-odds for one standard deviation. {_diagnostics(regression)}"
    ]
    if (log_factor := facts["log_bayes_factor_length"]) is not None:
        notes.append(
            f"The Bayes factor for the model with length over that without is {_factor(log_factor)} "
            "(above 1 favours length, as the paper's did). Over these items, length and the predictor "
            f"correlate at {facts['length_pmi_correlation']:.2f}."
        )
    return Section(
        f"With length held fixed, consistency {verdict} {_predictor(regression)}: "
        f"the coefficient is {with_interval(slope.estimate, slope.ci_low, slope.ci_high)}. "
        f"The paper has {PMI_EFFECT}.",
        [
            *notes,
            _curves(regression, items),
            _conditional(regression, items),
            Table(
                "regression",
                "The posterior. The item correlation is that of two scramblings of one item.",
                summary,
                shown,
            ),
        ],
    )


def _predictor(regression: Stored) -> str:
    return CATALOGUE[regression.settings["predictor"]].title


def _factor(log_factor: float) -> str:
    return f"{math.exp(log_factor):.3g}" if log_factor < 6 else f"10^{log_factor / math.log(10):.1f}"


def _curve(regression: Stored, pmi: np.ndarray, task: str | None = None) -> np.ndarray:
    """[draws, points], at the mean length."""
    draws, (mean, sd) = regression.table, regression.facts["scales"]["pmi"]
    intercept, slope = (draws.get(f"{name}[{task}]", draws[name]).to_numpy() for name in ("intercept", "pmi"))
    return expit(intercept[:, None] + slope[:, None] * (pmi - mean) / sd)


def _curves(regression: Stored, items: pd.DataFrame) -> Figure:
    figure, axes = panels(items.task.nunique(), columns=4, height=2.2, sharey=True)
    for index, (panel, (task, rows)) in enumerate(zip(axes, items.groupby("task", sort=False), strict=True)):
        pmi, colour = np.linspace(rows.pmi.min(), rows.pmi.max(), 50), look(index)["color"]
        curve = _curve(regression, pmi, str(task))
        panel.scatter(
            rows.pmi,
            rows.consistent / rows.scramblings,
            s=7,
            alpha=0.35,
            color="grey",
            rasterized=len(rows) > 500,
        )
        panel.fill_between(
            pmi, *np.quantile(curve, [0.025, 0.975], axis=0), color=colour, alpha=0.2, linewidth=0
        )
        panel.plot(pmi, curve.mean(axis=0), color=colour)
        panel.set(title=title(str(task)), xlabel=_predictor(regression), ylim=(-0.04, 1.04))
    figure.supylabel("Consistency", fontsize="medium")
    caption = (
        "Figure 2. Each task's fitted curve and 95% band, at the mean length of all items. Points are items."
    )
    return Figure("figure-2-curves", caption, figure)


def _conditional(regression: Stored, items: pd.DataFrame) -> Figure:
    figure, [panel] = panels(1)
    pmi = np.linspace(items.pmi.min(), items.pmi.max(), 50)
    curve = _curve(regression, pmi)
    panel.plot(pmi, curve[:: max(len(curve) // 100, 1)].T, color=COLOURS[0], alpha=0.15, linewidth=0.6)
    panel.plot(pmi, curve.mean(axis=0), color="black")
    panel.set(xlabel=_predictor(regression), ylabel="Consistency", ylim=(0, 1.02))
    return Figure(
        "figure-4-effect", "Figure 4. The effect over all tasks: posterior draws, and their mean.", figure
    )


def task_effects(results: Results) -> Section:
    regression, _ = _fitted(results)
    tasks, summary = regression.facts["tasks"], summary_of(regression).set_index("parameter")
    if len(tasks) < 2:
        raise Unsupported("It needs two tasks or more. With one, the regression has no task effects.")
    figures, table = [], pd.DataFrame({"task": list(map(title, tasks))})
    shown = table.copy()
    for place, name, label in ((5, "intercept", "Intercept"), (6, "pmi", "PMI slope")):
        rows = summary.loc[[f"{name}[{task}]" for task in tasks]]
        figure, [panel] = panels(1, height=0.6 + 0.3 * len(tasks))
        panel.axvspan(-ROPE, ROPE, color="grey", alpha=0.25, linewidth=0)
        panel.hlines(table.task, rows.ci_low, rows.ci_high, color=COLOURS[0])
        panel.plot(rows.estimate, table.task, linestyle="", **look(0))
        panel.set(xlabel=f"{label} (log-odds)", ylim=(len(tasks) - 0.5, -0.5))
        caption = f"Figure {place}. {label} by task, with 95% intervals. The shaded band is the ROPE."
        figures.append(Figure(f"figure-{place}-{name}", caption, figure))
        table[[name, f"{name}_ci_low", f"{name}_ci_high"]] = rows[
            ["estimate", "ci_low", "ci_high"]
        ].to_numpy()
        shown[label] = list(map(with_interval, rows.estimate, rows.ci_low, rows.ci_high))
    shown["in the paper"] = [PAPER_TASKS[task].finding if task in PAPER_TASKS else None for task in tasks]
    clear = table.task[(table.pmi_ci_low > 0) | (table.pmi_ci_high < 0)].tolist()
    return Section(
        f"Slopes run from {number(table.pmi.min())} to {number(table.pmi.max())}. The interval excludes 0 "
        f"for {', '.join(clear) or 'no task'}. A high intercept means that a task survives scrambling.",
        [*figures, Table("task-effects", "Each task's own intercept and slope.", table, shown)],
    )
