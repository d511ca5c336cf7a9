"""The redundancy effect: the main fit (figures 2 and 4), each task's (5 and 6), and the other fits."""

import math

import numpy as np
import pandas as pd

from recovery_hf.experiments.redundancy.regression import ROPE
from recovery_hf.experiments.redundancy.results import Fit, Results, with_ends
from recovery_hf.experiments.redundancy.sections.opening import whether_redundancy_explains
from recovery_hf.experiments.redundancy.tasks import PAPER_TASKS, title
from recovery_hf.report.page import Block, Figure, Section, Table, Unsupported
from recovery_hf.report.plots import COLOURS, look, panels
from recovery_hf.report.tables import interval_columns, with_interval, with_intervals
from recovery_hf.report.wording import sorted_into

_PAPER_EFFECT = "1.87 [−0.09, 3.67], SE 0.91; ROPE > 0.999"
# Further into the tail, the normal approximation gives no more than the direction.
_LARGEST_FACTOR = 1000


def effect(results: Results) -> Section:
    fit, items = results.fitted
    summary, facts = fit.summary.reset_index(), fit.facts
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
    blocks: list[Block] = [
        f"The fit has {facts['items']:,} items; {facts['too_long_items']} more were too long for a model, or "
        f"had no value. Slopes are in log-odds for {fit.unit}. R-hat is at most {summary.r_hat.max():.3f}, "
        f"the effective sample size at least {summary.ess.min():,.0f}, and {facts['divergences']} of "
        f"{len(fit.draws):,} draws diverged."
    ]
    if facts["log_bayes_factor_length"] is not None and "length" not in fit.withheld:
        blocks.append(
            "The Bayes factor for the model with length over that without is "
            f"{_factor(facts['log_bayes_factor_length'])} (above 1 favours length, as the paper's did). Over "
            f"these items, length and the predictor correlate at {facts['length_pmi_correlation']:.2f}."
        )
    caption = "The posterior. The item correlation is that of two scramblings of one item."
    blocks += [
        _curves(fit, items),
        _conditional(fit, items),
        Table("regression", caption, summary, shown, folded=True),
    ]
    return Section(_overall_slope(fit), blocks, whether_redundancy_explains(results))


def _overall_slope(fit: Fit) -> str:
    if "pmi" in fit.withheld:
        return "No slope over all tasks is given."
    slope, low, high = with_ends(fit.draws.pmi)
    verdict = "has no clear link to"
    if low > 0:
        verdict = "rises with"
    elif high < 0:
        verdict = "falls with"
    shown = with_interval(slope, low, high)
    found = f"With length held fixed, consistency {verdict} {fit.predictor}: the slope is {shown}."
    if fit.settings["predictor"] == "pmi_per_word" and fit.settings["scale"] == 2:
        return f"{found} The paper has {_PAPER_EFFECT}."
    return f"{found} The paper's 1.87 is for two standard deviations of PMI per word, and does not compare."


def _factor(log_factor: float) -> str:
    return (
        f"{math.exp(log_factor):.3g}" if log_factor < math.log(_LARGEST_FACTOR) else f"over {_LARGEST_FACTOR}"
    )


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
    caption = (
        "Figure 2. Each task's fitted curve and 95% band, at the mean length of all items. Points are items."
    )
    return Figure("figure-2-curves", caption, figure)


def _conditional(fit: Fit, items: pd.DataFrame) -> Figure:
    figure, [panel] = panels(1)
    pmi = np.linspace(items.pmi.min(), items.pmi.max(), 50)
    draws = fit.curve(pmi)
    panel.plot(pmi, draws[:: max(len(draws) // 100, 1)].T, color=COLOURS[0], alpha=0.15, linewidth=0.6)
    panel.plot(pmi, draws.mean(axis=0), color="black")
    panel.set(xlabel=fit.predictor, ylabel="Consistency", ylim=(0, 1.02))
    caption = "Figure 4. The effect over all tasks: posterior draws, and their mean."
    return Figure("figure-4-effect", f"{caption} {fit.withheld.get('pmi', '')}", figure, folded=True)


def _forest(name: str, caption: str, rows: pd.DataFrame, label: str, band: float) -> Figure:
    """An estimate with its interval for each of the `rows`, over a grey `band` on either side of 0."""
    figure, [panel] = panels(1, height=0.6 + 0.3 * len(rows))
    panel.axvspan(-band, band, color="grey", alpha=0.25)
    panel.hlines(range(len(rows)), rows.ci_low, rows.ci_high, color=COLOURS[0])
    panel.plot(rows.estimate, range(len(rows)), linestyle="", **look(0))
    panel.set_yticks(range(len(rows)), rows.index)
    panel.set(xlabel=f"{label} (log-odds)", ylim=(len(rows) - 0.5, -0.5))
    return Figure(name, caption, figure)


def _by_task(fit: Fit, parameter: str) -> pd.DataFrame:
    names = {f"{parameter}[{task}]": title(task) for task in fit.facts["tasks"]}
    return fit.summary[fit.summary.index.isin(names)].rename(index=names)


def _columns(name: str, rows: pd.DataFrame) -> dict[str, pd.Series]:
    return interval_columns(name, rows.estimate, rows.ci_low, rows.ci_high)


def task_effects(results: Results) -> Section:
    fit, _ = results.fitted
    tasks = fit.facts["tasks"]
    if len(tasks) < 2:
        raise Unsupported("It needs two tasks or more. With one, the regression has no task effects.")
    intercepts, slopes = _by_task(fit, "intercept"), _by_task(fit, "pmi")
    table = pd.DataFrame(_columns("intercept", intercepts) | _columns("pmi", slopes)).reset_index(
        names="task"
    )
    shown = with_intervals(table).rename(columns={"intercept": "Intercept", "pmi": "PMI slope"})
    shown["in the paper"] = [PAPER_TASKS[task].finding if task in PAPER_TASKS else None for task in tasks]
    kinds = {
        "rises for": slopes.index[slopes.ci_low > 0],
        "falls for": slopes.index[slopes.ci_high < 0],
        "shows no clear change for": slopes.index[(slopes.ci_low <= 0) & (slopes.ci_high >= 0)],
        "cannot be judged for": slopes.index[slopes.estimate.isna()],
    }
    caption = "by task, with 95% intervals. The shaded band is the ROPE."
    return Section(
        "A high intercept means that a task survives scrambling.",
        [
            _forest("figure-5-intercept", f"Figure 5. Intercept {caption}", intercepts, "Intercept", ROPE),
            _forest("figure-6-pmi", f"Figure 6. PMI slope {caption}", slopes, "PMI slope", ROPE),
            Table("task-effects", "Each task's own intercept and slope.", table, shown),
        ],
        f"As {fit.predictor} rises, consistency {sorted_into(kinds)}.",
    )


def comparisons(results: Results) -> Section:
    main, _ = results.fitted
    if not results.comparisons:
        raise Unsupported("It needs `comparisons` under `regression`.")
    others = {name.replace("_", " "): results.as_fit(stage) for name, stage in results.comparisons.items()}
    fits = {main.predictor: main} | others
    slopes = pd.DataFrame({name: fit.summary.loc["pmi"] for name, fit in fits.items()}).T
    table = pd.DataFrame(_columns("slope", slopes)).reset_index(names="fit")
    table.insert(1, "rows", [fit.facts["items"] for fit in fits.values()])
    table["correlation with length"] = [fit.facts["length_pmi_correlation"] for fit in fits.values()]
    blocks: list[Block] = [
        _forest(
            "comparisons", "The slope of each fit over all tasks, with its 95% interval.", slopes, "Slope", 0
        ),
        Table("comparisons", f"Each slope is for {main.unit}.", table, with_intervals(table)),
    ]
    if len(main.facts["tasks"]) > 1:
        columns = [pd.DataFrame(_columns(name, _by_task(fit, "pmi"))) for name, fit in fits.items()]
        table = pd.concat(columns, axis=1).reset_index(names="task")
        blocks.append(
            Table("comparisons-by-task", "Each task's own slope in each fit.", table, with_intervals(table))
        )
    blocks += [
        f"No slope for {name}: {fit.withheld['pmi']}" for name, fit in fits.items() if "pmi" in fit.withheld
    ]
    return Section(
        "The same regression is fitted to other measures. If redundancy explains consistency, the slope is "
        "above 0 for redundancy and below 0 for order information. The paper's released code takes other "
        "steps than its text: it keeps the scramblings that are answered rightly, and sums up an item's "
        "sentences in a way that depends on the outcome. The placebo takes those steps after the outcomes "
        "have been shuffled within each task, so its slope should be 0.",
        blocks,
        _compared(
            {name: with_ends(fit.draws.pmi) for name, fit in others.items() if "pmi" not in fit.withheld}
        ),
    )


def _compared(slopes: dict[str, tuple[float, float, float]]) -> str:
    shown = {name: with_interval(*slope) for name, slope in slopes.items()}
    if "placebo" not in slopes:
        return " ".join(f"The slope is {slope} for {name}." for name, slope in shown.items())
    _, low, high = slopes["placebo"]
    made = "an effect" if low > 0 or high < 0 else "no clear overall effect"
    answer = f"The released code's steps make {made} by themselves: on shuffled outcomes they give "
    answer += shown["placebo"]
    if "released code" in shown:
        answer += f", and on the real ones {shown['released code']}"
    return f"{answer}."
