"""Whether outputs that look like English are also the right ones, and whether their arcs are too short."""

import pandas as pd

from recovery_hf.core.intervals import bootstrap_interval
from recovery_hf.experiments.recovery.results import CELL, Results
from recovery_hf.experiments.recovery.sections.naming import drawable, language_look, readable
from recovery_hf.report.page import Figure, Section, Table, Unsupported
from recovery_hf.report.plots import panels
from recovery_hf.report.tables import interval_columns, with_intervals
from recovery_hf.report.wording import counted
from recovery_hf.scoring.catalogue import title


def naturalness(results: Results) -> Section:
    rulers = [metric for metric in ("perplexity", "adl") if metric in results.final]
    if not rulers or "f1" not in results.final:
        raise Unsupported("Needs f1 among the metrics, and perplexity or adl.")
    natural, blocks = results.reference("original"), list[Figure | Table | str]()
    for part in drawable(results.trained[results.trained.split == "test"]):
        figure, axes = panels(len(rulers))
        for cell, runs in part.rows.groupby(CELL, sort=False):
            steps, style = (
                runs.groupby(["step", "metric"]).value.mean().unstack(),
                language_look(results, cell[1]),
            )
            for panel, ruler in zip(axes, rulers, strict=True):
                panel.plot(steps.f1, steps[ruler], linewidth=0.8, **style)
                panel.plot(
                    steps.f1.iloc[-1:], steps[ruler].iloc[-1:], **style | {"label": None, "markersize": 9}
                )
                panel.axhline(
                    natural.loc[cell, ruler], color="0.35", linestyle="-.", lw=1, label="original lines"
                )
                panel.set(xlabel=title("f1"), ylabel=title(ruler))
        blocks.append(part.figure("naturalness", figure, "The large point is the last checkpoint."))
    answers = [_fluent_but_wrong(results)] if "perplexity" in rulers else []
    if "adl" in rulers:
        answer, table = _undershoot(results)
        answers, blocks = [*answers, answer], [*blocks, table]
    return Section(
        "Perplexity and output ADL need no reference, so a fluent but wrong line can score well on them. "
        "Here they stand against their natural values, and against triple F1.",
        blocks,
        " ".join(answers),
    )


def _beside_originals(results: Results, metric: str) -> pd.DataFrame:
    originals = results.lines[results.lines.system == "original"][[*CELL, "line", metric]]
    lines = results.lines[results.lines.setup.isin(results.final.setup)]
    return lines.merge(originals, on=[*CELL, "line"], suffixes=("", "_original"))


def _fluent_but_wrong(results: Results) -> str:
    lines = _beside_originals(results, "perplexity").dropna(subset=["perplexity", "perplexity_original"])
    if (wrong := lines[lines.f1 < 1]).empty:
        return "Here it is: every output has all the arcs of its original."
    fluent = (wrong.perplexity <= wrong.perplexity_original).mean()
    return (
        f"{'Not always' if fluent else 'Here it is'}: of the {counted(len(wrong), 'output')} with a wrong "
        f"arc, {fluent:.0%} read at least as fluently as their original, by perplexity."
    )


def _undershoot(results: Results) -> tuple[str, Table]:
    lines = _beside_originals(results, "adl")
    lines = lines.assign(gap=lines.adl - lines.adl_original)
    rows = []
    for key, group in lines.groupby([*CELL, "setup"], sort=False):
        row = dict(zip([*CELL, "setup"], key, strict=True))
        same_length = group[group.words == group.predicted_words]
        for name, subset in {"all": group, "same_length": same_length}.items():
            gaps = subset.groupby("line").gap.mean().dropna()
            interval = bootstrap_interval(gaps.tolist()) if len(gaps) else (float("nan"),) * 2
            row |= interval_columns(name, gaps.mean(), *interval) | {f"{name}_lines": len(gaps)}
        rows.append(row)
    frame = pd.DataFrame(rows)
    caption = (
        "Output ADL less the original's, paired by line, with 95% intervals. Shorter outputs have "
        "shorter arcs, so the second estimate takes only outputs with as many words as the original."
    )
    return (
        f"Related words stand surely closer together than in the original in {(frame.all_ci_high < 0).sum()} "
        f"of {counted(len(frame), 'case')}, and further apart in {(frame.all_ci_low > 0).sum()}.",
        Table("adl-undershoot", caption, frame, readable(with_intervals(frame)), folded=len(frame) > 12),
    )
