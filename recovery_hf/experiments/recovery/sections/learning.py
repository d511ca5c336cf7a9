"""Pre-training's curves beside their controls', and ease of learning against ease of recovery."""

import re
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd
from matplotlib.ticker import LogLocator, NullFormatter
from scipy import stats

from recovery_hf.experiments.recovery.analysis import Analysis
from recovery_hf.experiments.recovery.claims.evidence import FEWEST_LANGUAGES
from recovery_hf.experiments.recovery.learnability import LEARNED_BELOW, Learnability
from recovery_hf.experiments.recovery.results import CELL, faithfulness
from recovery_hf.experiments.recovery.sections import parts
from recovery_hf.report.page import Block, Figure, Section, Table, Unsupported
from recovery_hf.report.plots import panels
from recovery_hf.report.tables import number, with_intervals
from recovery_hf.report.wording import sorted_into
from recovery_hf.scoring.catalogue import title

_HEADINGS = {"perplexity": "held-out perplexity"}
_HEADINGS |= dict.fromkeys(["control_perplexity", "control_score"], "the control's")


def ease_of_learning(study: Analysis) -> Section:
    learned = study.learnability
    if learned.last.empty:
        raise Unsupported("Needs a study that pre-trains, with validation lines.")
    blocks: list[Block] = [*_tables(learned)]
    blocks += [_curves(study, part) for part in parts.drawable(learned.curves)]
    compares = learned.last.ratio.count() or len(learned.markers) or len(learned.minimal_pairs)
    if study.models and not compares:
        blocks = [replace(block, folded=True) for block in blocks if isinstance(block, Table | Figure)]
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
    is_unclear = (rows.ratio_ci_low <= 1) & (rows.ratio_ci_high >= 1)
    kinds = {
        "harder for": _named(rows, rows.ratio_ci_low > 1, with_ratio=True),
        "easier for": _named(rows, rows.ratio_ci_high < 1, with_ratio=True),
        "not clearly different for": _named(rows, is_unclear),
        "not compared, as the control has learned too little, for": _named(rows, rows.ratio.isna()),
    }
    return f"Compared with the same text in its natural order, learning is {sorted_into(kinds)}."


def _named(rows: pd.DataFrame, chosen: pd.Series, with_ratio: bool = False) -> Iterator[str]:
    """Each chosen language, with its architectures unless they are all that the rows have."""
    for language, own in rows[chosen].groupby("language", sort=False):
        name = str(language)
        if len(own) < rows.architecture.nunique():
            name += f" under {' or '.join(own.architecture)}"
        ends = dict.fromkeys(f"{ratio:.2f}" for ratio in (own.ratio.min(), own.ratio.max()))
        yield f"{name} ({' to '.join(ends)} times the perplexity)" if with_ratio else name


def main_text(learned: Learnability) -> str:
    """The open tables as plain text."""
    tables = [] if learned.last.empty else _tables(learned)
    return "\n\n".join(table.text.to_string(index=False) for table in tables if not table.folded)


def _tables(learned: Learnability) -> list[Table]:
    caption = "The last step. The ratio is per token of the control, paired by line and seed."
    columns = ["perplexity", "control", "control_perplexity", "unigram_perplexity", "ratio"]
    tables = [Table("learnability", caption, learned.last, _shown(learned.last, columns))]
    columns = ["n", "score", "control", "control_score", "difference"]
    if len(learned.markers):
        caption = "The marker test, in bits. Above 0, the model expects a marker where it belongs."
        shown = _shown(learned.markers, columns, n="lines", score="marker test")
        tables.append(Table("marker-test", caption, learned.markers, shown))
    if len(learned.minimal_pairs):
        caption = "Minimal pairs, on those that a language and its control both keep. Chance is 0.5."
        is_overall = learned.minimal_pairs.group.isna()
        overall, groups = learned.minimal_pairs[is_overall], learned.minimal_pairs[~is_overall]
        shown = _shown(overall, ["dropped", *columns], n="pairs", score="share right")
        tables.append(Table("minimal-pairs", caption, overall.drop(columns="group"), shown))
        shown = _shown(groups, ["group", "dropped", *columns], n="pairs", score="share right")
        tables.append(Table("minimal-pairs-by-group", "Minimal pairs by group.", groups, shown, folded=True))
    return tables


def _shown(rows: pd.DataFrame, columns: list[str], **headings: str) -> pd.DataFrame:
    chosen = with_intervals(rows)[[*CELL, "architecture", *columns]]
    return parts.readable(chosen.rename(columns=_HEADINGS | headings))


def _with_controls(last: pd.DataFrame) -> pd.DataFrame:
    return last[last.control.notna() & (last.control != last.language)]


def _curves(study: Analysis, part: parts.Part) -> Figure:
    """A panel for each control and architecture."""
    families = part.rows.groupby([part.rows.control.fillna(""), "architecture"], sort=False)
    figure, axes = panels(len(families), height=2.8, sharey=True)
    for panel, ((control, architecture), rows) in zip(axes, families, strict=True):
        panel.set_title(f"{architecture}, beside {control}" if control else architecture)
        for language, own in rows.groupby("language", sort=False):
            steps = own.groupby("step")[["perplexity", "control_perplexity"]].mean()
            if language != control:
                panel.plot(steps.perplexity, **parts.language_look(study, language))
            if control:
                panel.plot(steps.control_perplexity, "--", color="0.35", label="control")
        panel.set(xlabel="step", ylabel="held-out perplexity", yscale="log")
        panel.yaxis.set(major_locator=LogLocator(subs=(1, 1.5, 2, 3, 5, 7)), minor_formatter=NullFormatter())
        panel.yaxis.set_major_formatter("{x:,.0f}")
    return part.figure("learnability", figure, "Lower is better learned.")


def _against_recovery(study: Analysis, rows: pd.DataFrame) -> list[str]:
    group = max(study.evidence.groups, key=lambda one: len(one.languages))
    rows = rows[(rows.corpus == group.corpus) & (rows.train_size == group.size)]
    rows = rows[rows.language.isin(group.measured())]
    if study.config.architectures:
        rows = rows[rows.architecture.isin(re.split(r"[(), ]", group.setup))]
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
