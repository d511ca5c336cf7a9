"""The main fit beside the others: other measures, the released code's steps, and their placebo."""

import pandas as pd

from recovery_hf.experiments.redundancy.posterior import (
    fitted,
    predictor_of,
    sampling_warning,
    scale_of,
    summary_of,
    with_ends,
)
from recovery_hf.experiments.redundancy.published import title
from recovery_hf.experiments.redundancy.results import Results
from recovery_hf.report.page import Figure, Section, Table, Unsupported
from recovery_hf.report.plots import COLOURS, look, panels
from recovery_hf.report.tables import interval_columns, with_interval, with_intervals
from recovery_hf.runs.stage import Stored

_NAMES = {
    "order_information": "order information",
    "redundancy": "redundancy",
    "released_code": "released code",
    "placebo": "placebo",
}


def comparisons(results: Results) -> Section:
    main, _ = fitted(results)
    if not results.comparisons:
        raise Unsupported("It needs `comparisons` under `regression`.")
    fits = {predictor_of(main): main} | {_NAMES[name]: fit for name, fit in results.comparisons.items()}
    table = pd.DataFrame(
        {"fit": name, "rows": fit.facts["items"]}
        | interval_columns("slope", *with_ends(fit.table.pmi))
        | {"correlation with length": fit.facts["length_pmi_correlation"]}
        for name, fit in fits.items()
    )
    figure, [panel] = panels(1, height=0.6 + 0.3 * len(fits))
    panel.axvline(0, color="grey", linewidth=1)
    panel.hlines(table.fit, table.slope_ci_low, table.slope_ci_high, color=COLOURS[0])
    panel.plot(table.slope, table.fit, linestyle="", **look(0))
    panel.set(xlabel="Slope (log-odds)", ylim=(len(fits) - 0.5, -0.5))
    caption = (
        f"Each slope is for {'two standard deviations' if scale_of(main) == 2 else 'one standard deviation'}."
    )
    return Section(
        "The same regression is fitted to other measures. If redundancy explains consistency, the slope is "
        "above 0 for redundancy and below 0 for order information. The paper's released code takes other "
        "steps than its text: it keeps the scramblings that are answered rightly, and sums up an item's "
        "sentences in a way that depends on the outcome. The placebo takes those steps after the outcomes "
        "have been shuffled within each task, so its slope should be 0.",
        [
            Figure("comparisons", "The slope of each fit over all tasks, with its 95% interval.", figure),
            Table("comparisons", caption, table, with_intervals(table)),
            *_by_task(fits),
            *filter(None, map(sampling_warning, results.comparisons.values())),
        ],
        _answer(results.comparisons),
    )


def _answer(fits: dict[str, Stored]) -> str:
    if "placebo" not in fits:
        slopes = (
            f"{with_interval(*with_ends(fit.table.pmi))} for {_NAMES[name]}" for name, fit in fits.items()
        )
        return f"The slope is {'; '.join(slopes)}."
    slope, low, high = with_ends(fits["placebo"].table.pmi)
    made = (
        "make an effect by themselves"
        if low > 0 or high < 0
        else "make no clear overall effect by themselves"
    )
    answer = (
        f"The released code's steps {made}: on shuffled outcomes they give {with_interval(slope, low, high)}"
    )
    if real := fits.get("released_code"):
        answer += f", and on the real ones {with_interval(*with_ends(real.table.pmi))}"
    return f"{answer}."


def _by_task(fits: dict[str, Stored]) -> list[Table]:
    columns: dict[str, pd.Series] = {}
    for name, fit in fits.items():
        summary = summary_of(fit).set_index("parameter")
        own = summary.filter(regex=r"^pmi\[", axis=0).rename(index=lambda row: title(row[len("pmi[") : -1]))
        columns |= interval_columns(name, own.estimate, own.ci_low, own.ci_high)
    table = pd.DataFrame(columns).reset_index(names="task")
    caption = "Each task's own slope in each fit."
    return [Table("comparisons-by-task", caption, table, with_intervals(table))] if len(table) else []
