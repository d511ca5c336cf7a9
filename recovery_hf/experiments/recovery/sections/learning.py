"""Pre-training's curves beside their controls', and ease of learning against ease of recovery."""

import pandas as pd
from matplotlib.ticker import LogLocator, NullFormatter
from scipy import stats

from recovery_hf.experiments.recovery.analysis import Analysis
from recovery_hf.experiments.recovery.claims.evidence import FEWEST_LANGUAGES
from recovery_hf.experiments.recovery.learnability import LEARNED_BELOW
from recovery_hf.experiments.recovery.results import CELL, faithfulness
from recovery_hf.experiments.recovery.sections import parts
from recovery_hf.report.page import Block, Figure, Section, Table, Unsupported
from recovery_hf.report.plots import panels
from recovery_hf.report.tables import number, with_intervals
from recovery_hf.report.wording import sorted_into
from recovery_hf.scoring.catalogue import title

_HEADINGS = {"perplexity": "held-out perplexity", "control_perplexity": "the control's"}


def ease_of_learning(study: Analysis) -> Section:
    learned = study.learnability
    if learned.last.empty:
        raise Unsupported("Needs a study that pre-trains, with validation lines.")
    caption = "The last step. The ratio is per token of the control, paired by line and seed."
    blocks: list[Block] = [Table("learnability", caption, learned.last, shown(learned.last))]
    blocks += [_curves(study, part) for part in parts.drawable(learned.curves)]
    if faithfulness(study.final):
        blocks += _against_recovery(study, _with_controls(learned.last).dropna(subset="ratio"))
    return Section(
        "In pre-training, a model learns to predict a language's lines, as in Kallini et al.'s experiment. A "
        "language is compared with its control once the control has learned some word order: its held-out "
        f"perplexity must be at most {LEARNED_BELOW:.0%} of the unigram perplexity.",
        blocks,
        learning_answer(learned.last),
    )


def learning_answer(last: pd.DataFrame) -> str:
    rows = _with_controls(last)
    if rows.empty:
        return "No language has a control here, so ease of learning is not compared."
    if rows.ratio.isna().all():
        return "The controls have learned too little word order to compare ease of learning."
    lead = next(parts.comparable(rows.dropna(subset="ratio"))).rows.iloc[0]
    rows = rows[(rows.corpus == lead.corpus) & (rows.train_size == lead.train_size)]
    named = rows.language + rows.ratio.map(" ({:.2f} times the perplexity)".format)
    kinds = {
        "harder for": named[rows.ratio_ci_low > 1],
        "easier for": named[rows.ratio_ci_high < 1],
        "not clearly different for": rows.language[(rows.ratio_ci_low <= 1) & (rows.ratio_ci_high >= 1)],
        "not compared, as the control has learned too little, for": rows.language[rows.ratio.isna()],
    }
    return f"Compared with the same text in its natural order, learning is {sorted_into(kinds)}."


def shown(last: pd.DataFrame) -> pd.DataFrame:
    columns = [*CELL, "perplexity", "control", "control_perplexity", "unigram_perplexity", "ratio"]
    return parts.readable(with_intervals(last)[columns].rename(columns=_HEADINGS))


def _with_controls(last: pd.DataFrame) -> pd.DataFrame:
    return last[last.control.notna() & (last.control != last.language)]


def _curves(study: Analysis, part: parts.Part) -> Figure:
    """A panel for each control."""
    families = part.rows.groupby(part.rows.control.fillna(""), sort=False)
    figure, axes = panels(len(families), height=2.8)
    for panel, (control, rows) in zip(axes, families, strict=True):
        for language, own in rows.groupby("language", sort=False):
            steps = own.groupby("step")[["perplexity", "control_perplexity"]].mean()
            if language != control:
                panel.plot(steps.perplexity, **parts.language_look(study, language))
            if control:
                panel.plot(steps.control_perplexity, "--", color="0.35", label="control")
                panel.set_title(f"beside {control}")
        panel.set(xlabel="step", ylabel="held-out perplexity", yscale="log")
        panel.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        panel.yaxis.set_major_formatter("{x:,.0f}")
    return part.figure("learnability", figure, "Lower is better learned.")


def _against_recovery(study: Analysis, rows: pd.DataFrame) -> list[str]:
    group = max(study.evidence.groups, key=lambda one: len(one.languages))
    rows = rows[(rows.corpus == group.corpus) & (rows.train_size == group.size)]
    rows = rows[rows.language.isin(group.measured())]
    gains = pd.Series([group.gain(language).value for language in rows.language])
    if len(rows) < FEWEST_LANGUAGES or rows.ratio.nunique() < 2 or gains.nunique() < 2:
        return []
    return [_relation(rows.ratio, gains, title(group.metric))]


def _relation(ratios: pd.Series, gains: pd.Series, score: str) -> str:
    test = stats.pearsonr(ratios.rank(), gains.rank(), method=stats.PermutationMethod(rng=0))
    return (
        f"Is a language that is hard to learn also hard to recover? Over {len(ratios)} languages, the rank "
        f"correlation of the ratio with the gain in {score} is {test.statistic:+.2f}, with a permutation "
        f"p-value of {number(test.pvalue)}."
    )
