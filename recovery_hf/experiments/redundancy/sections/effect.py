"""The redundancy effect: the main fit (figures 2 and 4), each task's (5 and 6), and the other fits."""

import math

import numpy as np
import pandas as pd

from recovery_hf.experiments.redundancy.regression import ROPE
from recovery_hf.experiments.redundancy.results import Fit, Results, with_ends
from recovery_hf.experiments.redundancy.sections.opening import whether_redundancy_explains
from recovery_hf.experiments.redundancy.tasks import PAPER_TASKS, title
from recovery_hf.report.page import Figure, Section, Table, Unsupported
from recovery_hf.report.plots import COLOURS, look, panels
from recovery_hf.report.tables import interval_columns, with_interval, with_intervals
from recovery_hf.report.wording import sorted_into

_HEADINGS = {"se": "SE", "ci_low": "2.5%", "ci_high": "97.5%", "r_hat": "R-hat", "ess": "ESS"}
# Further into the tail, the normal approximation gives no more than the direction.
_LARGEST_FACTOR = 1000


def effect(results: Results) -> Section:
    fit, items = results.fitted
    facts, summary = fit.facts, fit.summary.reset_index()
    unit = "two standard deviations" if fit.settings["scale"] == 2 else "one standard deviation"
    caption = (
        f"The posterior, from {facts['items']:,} items; {facts['too_long_items']} more had no value. Of "
        f"{len(fit.draws):,} draws, {facts['divergences']} diverged. The item correlation is that of two "
        "scramblings of one item."
    )
    log_factor = facts["log_bayes_factor_length"]
    if log_factor is not None and not fit.withheld:
        is_large = log_factor > math.log(_LARGEST_FACTOR)
        factor = f"over {_LARGEST_FACTOR}" if is_large else f"{math.exp(log_factor):.3g}"
        caption += f" The Bayes factor for the model with length over that without is {factor}."
    shown = summary.rename(columns=_HEADINGS | {"outside_rope": f"outside ±{ROPE}"})
    table = Table("regression", caption, summary, shown, folded=True)
    return Section(
        f"With length held fixed, the slope of consistency on {fit.predictor} is {_slope(fit)}, in "
        f"log-odds for {unit}. The paper has 1.87 [−0.09, 3.67], for two of PMI per word.",
        [_curves(fit, items), _overall_curve(fit, items), table],
        whether_redundancy_explains(results),
    )


def _slope(fit: Fit) -> str:
    return "withheld" if fit.withheld else with_interval(*with_ends(fit.draws.pmi))


def _curves(fit: Fit, items: pd.DataFrame) -> Figure:
    figure, axes = panels(items.task.nunique(), columns=4, height=2.2, sharey=True)
    for index, (panel, (task, rows)) in enumerate(zip(axes, items.groupby("task", sort=False), strict=True)):
        pmi, colour = np.linspace(rows.pmi.min(), rows.pmi.max(), 50), look(index)["color"]
        draws = fit.curve(pmi, str(task))
        kept = rows.consistent / rows.scramblings
        panel.scatter(rows.pmi, kept, s=7, alpha=0.35, color="grey", rasterized=len(rows) > 500)
        low, high = np.quantile(draws, [0.025, 0.975], axis=0)
        panel.fill_between(pmi, low, high, color=colour, alpha=0.2, linewidth=0)
        panel.plot(pmi, draws.mean(axis=0), color=colour)
        panel.set(title=title(str(task)), xlabel=fit.predictor, ylim=(-0.04, 1.04))
    figure.supylabel("Consistency", fontsize="medium")
    caption = "Figure 2. Each task's fitted curve and 95% band, at the mean length. Points are items."
    return Figure("figure-2-curves", caption, figure)


def _overall_curve(fit: Fit, items: pd.DataFrame) -> Figure:
    figure, [panel] = panels(1)
    pmi = np.linspace(items.pmi.min(), items.pmi.max(), 50)
    draws = fit.curve(pmi)
    panel.plot(pmi, draws[:: max(len(draws) // 100, 1)].T, color=COLOURS[0], alpha=0.15, linewidth=0.6)
    panel.plot(pmi, draws.mean(axis=0), color="black")
    panel.set(xlabel=fit.predictor, ylabel="Consistency", ylim=(0, 1.02))
    caption = "Figure 4. The effect over all tasks: posterior draws, and their mean."
    return Figure("figure-4-effect", f"{caption} {fit.withheld}", figure, folded=True)


def task_effects(results: Results) -> Section:
    fit, _ = results.fitted
    tasks = fit.facts["tasks"]
    if len(tasks) < 2:
        raise Unsupported("It needs two tasks in the regression. With one, there are no task effects.")
    table, figures = pd.DataFrame({"task": map(title, tasks)}), []
    for number, name, label in (5, "intercept", "Intercept"), (6, "pmi", "PMI slope"):
        rows = fit.summary.loc[[f"{name}[{task}]" for task in tasks]].reset_index()
        table = table.assign(**interval_columns(name, rows.estimate, rows.ci_low, rows.ci_high))
        figure, [panel] = panels(1, height=0.6 + 0.3 * len(rows))
        panel.axvspan(-ROPE, ROPE, color="grey", alpha=0.25)
        panel.hlines(rows.index, rows.ci_low, rows.ci_high, color=COLOURS[0])
        panel.plot(rows.estimate, rows.index, linestyle="", **look(0))
        panel.set_yticks(rows.index, table.task)
        panel.set(xlabel=f"{label} (log-odds)", ylim=(len(rows) - 0.5, -0.5))
        caption = f"Figure {number}. {label} by task, with 95% intervals. The shaded band is the ROPE."
        figures.append(Figure(f"figure-{number}-{name}", caption, figure, folded=True))
    shown = with_intervals(table).rename(columns={"pmi": "slope"})
    if set(tasks) & set(PAPER_TASKS):
        shown["in the paper"] = [PAPER_TASKS[task].finding if task in PAPER_TASKS else None for task in tasks]
    kinds = {
        "rises for": table.task[table.pmi_ci_low > 0],
        "falls for": table.task[table.pmi_ci_high < 0],
        "shows no clear change for": table.task[(table.pmi_ci_low <= 0) & (table.pmi_ci_high >= 0)],
        "cannot be judged for": [title(task) for task in results.pmi if task not in tasks or fit.withheld],
    }
    return Section(
        "A high intercept means that a task survives scrambling.",
        [*figures, Table("task-effects", "Each task's own intercept and slope.", table, shown)],
        f"As {fit.predictor} rises, consistency {sorted_into(kinds)}.",
    )


def comparisons(results: Results) -> Section:
    main, _ = results.fitted
    if not results.comparisons:
        raise Unsupported("It needs `comparisons` under `regression`.")
    others = {name.replace("_", " "): results.as_fit(stage) for name, stage in results.comparisons.items()}
    table = pd.DataFrame(
        {"fit": name, "rows": fit.facts["items"]}
        | interval_columns("slope", *with_ends(fit.draws.pmi))
        | {"correlation with length": fit.facts["length_pmi_correlation"]}
        for name, fit in ({main.predictor: main} | others).items()
    )
    reasons = dict.fromkeys(fit.withheld for fit in others.values() if fit.withheld)
    answer = " ".join(f"For {name}, the slope is {_slope(fit)}." for name, fit in others.items())
    if "placebo" in others:
        _, low, high = with_ends(others["placebo"].draws.pmi)
        if low > 0 or high < 0:
            answer = f"The authors' analysis gives a slope even when the outcomes are shuffled. {answer}"
    return Section(
        "If redundancy explains consistency, the slope is above 0 for redundancy and below 0 for order "
        "information. In the paper's released code, unlike its text, the predictor depends on the outcome. "
        "The placebo is that analysis on shuffled outcomes, so its slope should be 0.",
        [Table("comparisons", "Each fit's slope over all tasks.", table, with_intervals(table)), *reasons],
        answer,
    )
