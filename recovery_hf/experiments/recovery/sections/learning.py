"""Pre-training's curves beside their controls', and ease of learning against ease of recovery."""

import pandas as pd
from matplotlib.ticker import LogLocator, NullFormatter
from scipy import stats

from recovery_hf.experiments.recovery.claims.evidence import FEWEST_LANGUAGES, Evidence
from recovery_hf.experiments.recovery.learnability import learnability_of
from recovery_hf.experiments.recovery.results import CELL, Results, faithfulness
from recovery_hf.experiments.recovery.sections import parts
from recovery_hf.report.page import Block, Figure, Section, Table, Unsupported
from recovery_hf.report.plots import panels
from recovery_hf.report.tables import number, with_intervals
from recovery_hf.report.wording import sorted_into
from recovery_hf.scoring.catalogue import title


def ease_of_learning(results: Results) -> Section:
    learned = learnability_of(results)
    if learned.last.empty:
        raise Unsupported("Needs a study that pre-trains, with validation lines.")
    blocks: list[Block] = [_curves(results, part) for part in parts.drawable(learned.curves)]
    caption = (
        "Held-out perplexity at the last step, as the mean over seeds. The ratio is per token of a control "
        "that saw the same lines. With one base model, its interval is over lines alone."
    )
    blocks.append(Table("learnability", caption, learned.last, shown(learned.last)))
    if faithfulness(results.final):
        blocks += _against_recovery(results, _with_controls(learned.last))
    return Section(
        "In pre-training, a model learns to predict a language's lines. The lower its perplexity on held-out "
        "lines, the better it has learned. Each language stands beside its control, so that only the order "
        "differs. This is the experiment of Kallini et al., on which the recovery paper builds.",
        blocks,
        learning_answer(learned.last),
    )


def learning_answer(last: pd.DataFrame) -> str:
    if _with_controls(last).empty:
        return "No language has a control here, so the curves show only how far each model got."
    rows = next(parts.comparable(_with_controls(last))).rows.set_index("language")
    harder, easier = rows.ratio_ci_low > 1, rows.ratio_ci_high < 1
    kinds = {"harder for": harder, "easier for": easier, "not clearly different for": ~harder & ~easier}
    found = sorted_into({phrase: rows.index[chosen] for phrase, chosen in kinds.items()})
    return f"Compared with the same text in its natural order, learning to predict it is {found}."


def shown(last: pd.DataFrame) -> pd.DataFrame:
    frame = with_intervals(last)[[*CELL, "perplexity", "control", "control_perplexity", "ratio"]]
    return parts.readable(frame)


def _with_controls(last: pd.DataFrame) -> pd.DataFrame:
    return last[last.control.notna() & (last.control != last.language)]


def _curves(results: Results, part: parts.Part) -> Figure:
    """A panel for each control."""
    families = part.rows.groupby(part.rows.control.fillna(""), sort=False)
    figure, axes = panels(len(families), height=2.8)
    for panel, (control, rows) in zip(axes, families, strict=True):
        for language, own in rows.groupby("language", sort=False):
            steps = own.groupby("step")[["perplexity", "control_perplexity"]].mean()
            if language != control:
                panel.plot(steps.perplexity, **parts.language_look(results, language))
            if control:
                panel.plot(steps.control_perplexity, "--", color="0.35", label="control")
                panel.set_title(f"beside {control}")
        panel.set(xlabel="step", ylabel="perplexity", yscale="log")
        panel.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        panel.yaxis.set_major_formatter("{x:,.0f}")
    return part.figure("learnability", figure, "Held-out perplexity, as the mean over seeds.")


def _against_recovery(results: Results, rows: pd.DataFrame) -> list[Block]:
    group = max(Evidence.of(results).groups, key=lambda one: len(one.languages))
    rows = rows[(rows.corpus == group.corpus) & (rows.train_size == group.size)]
    rows = rows[rows.language.isin(group.measured())]
    if rows.empty:
        return []
    rows = rows.assign(gain=[group.gain(language)[0] for language in rows.language])
    figure, [panel] = panels(1, height=3 + 0.2 * len(rows))
    for row in rows.itertuples():
        panel.plot(row.ratio, row.gain, **parts.point_look(results, row.language))
    panel.set(xlabel="perplexity over the control's", ylabel=f"gain in {title(group.metric)}")
    panel.locator_params("x", nbins=4)
    caption = f"Ease of learning (left is easier) against ease of recovery (up is easier): {group}."
    return [_relation(rows.ratio, rows.gain), Figure("learning-against-recovery", caption, figure)]


def _relation(ratios: pd.Series, gains: pd.Series) -> str:
    question = "Is a language that is hard to learn also hard to recover?"
    if len(ratios) < FEWEST_LANGUAGES or ratios.nunique() < 2 or gains.nunique() < 2:
        return f"{question} To say needs {FEWEST_LANGUAGES} or more languages that differ."
    test = stats.pearsonr(ratios.rank(), gains.rank(), method=stats.PermutationMethod(rng=0))
    return (
        f"{question} Over {len(ratios)} languages, the rank correlation of the ratio with the gain is "
        f"{test.statistic:+.2f}, with a permutation p-value of {number(test.pvalue)}."
    )
