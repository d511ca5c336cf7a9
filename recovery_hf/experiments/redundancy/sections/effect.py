"""The redundancy effect: the regression's estimates, and figures 2, 4, 5 and 6."""

import math

import numpy as np
import pandas as pd

from recovery_hf.experiments.redundancy.posterior import (
    curve,
    diagnostics,
    fitted,
    predictor_of,
    scale_of,
    summary_of,
)
from recovery_hf.experiments.redundancy.published import PAPER_TASKS, PMI_EFFECT, title
from recovery_hf.experiments.redundancy.regression import ROPE
from recovery_hf.experiments.redundancy.results import Results
from recovery_hf.experiments.redundancy.sections.answers import whether_redundancy_explains
from recovery_hf.report.page import Figure, Section, Table, Unsupported
from recovery_hf.report.plots import COLOURS, look, panels
from recovery_hf.report.tables import number, with_interval
from recovery_hf.report.wording import sorted_into
from recovery_hf.runs.stage import Stored


def effect(results: Results) -> Section:
    regression, items = fitted(results)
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
        }
    )
    like_for_like = regression.settings["predictor"] == "pmi_per_word" and scale_of(regression) == 2
    paper = (
        f"The paper has {PMI_EFFECT}."
        if like_for_like
        else "That does not compare with the paper's 1.87, which is for two standard deviations of PMI per "
        "word."
    )
    unit = "two standard deviations" if scale_of(regression) == 2 else "one standard deviation"
    notes = [
        f"The fit has {facts['items']:,} items; {facts['too_long_items']} more were too long for a model, or "
        f"had no value. Slopes are in log-odds for {unit}. {diagnostics(regression)}"
    ]
    if (log_factor := facts["log_bayes_factor_length"]) is not None:
        notes.append(
            f"The Bayes factor for the model with length over that without is {_factor(log_factor)} "
            "(above 1 favours length, as the paper's did). Over these items, length and the predictor "
            f"correlate at {facts['length_pmi_correlation']:.2f}."
        )
    return Section(
        f"With length held fixed, consistency {verdict} {predictor_of(regression)}: "
        f"the slope is {with_interval(slope.estimate, slope.ci_low, slope.ci_high)}. {paper}",
        [
            *notes,
            _curves(regression, items),
            _conditional(regression, items),
            Table(
                "regression",
                "The posterior. The item correlation is that of two scramblings of one item.",
                summary,
                shown,
                folded=True,
            ),
        ],
        whether_redundancy_explains(results),
    )


def _factor(log_factor: float) -> str:
    return f"{math.exp(log_factor):.3g}" if log_factor < 6 else f"10^{log_factor / math.log(10):.1f}"


def _curves(regression: Stored, items: pd.DataFrame) -> Figure:
    figure, axes = panels(items.task.nunique(), columns=4, height=2.2, sharey=True)
    for index, (panel, (task, rows)) in enumerate(zip(axes, items.groupby("task", sort=False), strict=True)):
        pmi, colour = np.linspace(rows.pmi.min(), rows.pmi.max(), 50), look(index)["color"]
        draws = curve(regression, pmi, str(task))
        panel.scatter(
            rows.pmi,
            rows.consistent / rows.scramblings,
            s=7,
            alpha=0.35,
            color="grey",
            rasterized=len(rows) > 500,
        )
        panel.fill_between(
            pmi, *np.quantile(draws, [0.025, 0.975], axis=0), color=colour, alpha=0.2, linewidth=0
        )
        panel.plot(pmi, draws.mean(axis=0), color=colour)
        panel.set(title=title(str(task)), xlabel=predictor_of(regression), ylim=(-0.04, 1.04))
    figure.supylabel("Consistency", fontsize="medium")
    caption = (
        "Figure 2. Each task's fitted curve and 95% band, at the mean length of all items. Points are items."
    )
    return Figure("figure-2-curves", caption, figure)


def _conditional(regression: Stored, items: pd.DataFrame) -> Figure:
    figure, [panel] = panels(1)
    pmi = np.linspace(items.pmi.min(), items.pmi.max(), 50)
    draws = curve(regression, pmi)
    panel.plot(pmi, draws[:: max(len(draws) // 100, 1)].T, color=COLOURS[0], alpha=0.15, linewidth=0.6)
    panel.plot(pmi, draws.mean(axis=0), color="black")
    panel.set(xlabel=predictor_of(regression), ylabel="Consistency", ylim=(0, 1.02))
    return Figure(
        "figure-4-effect",
        "Figure 4. The effect over all tasks: posterior draws, and their mean.",
        figure,
        folded=True,
    )


def task_effects(results: Results) -> Section:
    regression, _ = fitted(results)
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
    rises, falls = table.pmi_ci_low > 0, table.pmi_ci_high < 0
    kinds = {"rises for": rises, "falls for": falls, "shows no clear change for": ~rises & ~falls}
    changes = sorted_into({phrase: table.task[chosen] for phrase, chosen in kinds.items()})
    return Section(
        f"Slopes run from {number(table.pmi.min())} to {number(table.pmi.max())}. A high intercept means "
        "that a task survives scrambling.",
        [*figures, Table("task-effects", "Each task's own intercept and slope.", table, shown)],
        f"As {predictor_of(regression)} rises, consistency {changes}.",
    )
