"""Pre-training's curves beside their controls', and ease of learning against ease of recovery."""

import pandas as pd
from matplotlib.ticker import LogLocator, NullFormatter

from recovery_hf.experiments.recovery.claims.evidence import FEWEST_LANGUAGES, Evidence, faithfulness
from recovery_hf.experiments.recovery.learnability import Learnability
from recovery_hf.experiments.recovery.results import CELL, Results
from recovery_hf.experiments.recovery.sections.damage import rank_correlation
from recovery_hf.experiments.recovery.sections.parts import (
    Part,
    comparable,
    drawable,
    language_look,
    point_look,
    readable,
)
from recovery_hf.report.page import Block, Figure, Section, Table, Unsupported
from recovery_hf.report.plots import panels
from recovery_hf.report.tables import as_text, number, with_intervals
from recovery_hf.report.wording import counted, sorted_into
from recovery_hf.scoring.catalogue import title


def ease_of_learning(results: Results, learned: Learnability, evidence: Evidence | None) -> Section:
    if learned.last.empty:
        raise Unsupported("Needs a study that pre-trains, with validation lines.")
    blocks: list[Block] = [_curves(results, part) for part in drawable(learned.curves)]
    caption = "Held-out perplexity at the last step, as the mean over seeds, and its ratio to the control's."
    blocks += [Table("learnability", caption, learned.last, _shown(learned)), *_notes(learned.last)]
    if evidence and faithfulness(results.final):
        blocks += _against_recovery(results, learned, evidence)
    return Section(
        "In pre-training, a model learns to predict a language's lines. The lower its perplexity on held-out "
        "lines, the better it has learned. Each language stands beside its control, so that only the order "
        "differs. This is the experiment of Kallini et al., on which the recovery paper builds.",
        blocks,
        learning_answer(learned),
    )


def learning_answer(learned: Learnability) -> str:
    last = _with_controls(learned.last)
    if last.empty:
        return "No language has a control here, so the curves show only how far each model got."
    rows = next(comparable(last)).rows.set_index("language")
    harder, easier = rows.ratio_ci_low > 1, rows.ratio_ci_high < 1
    kinds = {"harder for": harder, "easier for": easier, "not surely different for": ~harder & ~easier}
    found = sorted_into({phrase: rows.index[chosen] for phrase, chosen in kinds.items()})
    if harder.all() and len(rows) > 2:
        found = f"harder for all {len(rows)} languages"
    answer = f"Compared with the same text in its natural order, learning to predict it is {found}."
    if harder.any() and len(rows) > 1:
        excess = rows.ratio.max() - 1
        answer += f" The hardest is {rows.ratio.idxmax()}, where a model's perplexity is {excess:.0%} higher."
    return answer


def learning_text(learned: Learnability) -> str:
    return as_text(_shown(learned)).to_string(index=False)


def _with_controls(last: pd.DataFrame) -> pd.DataFrame:
    return last[last.control.notna() & (last.control != last.language)]


def _shown(learned: Learnability) -> pd.DataFrame:
    frame = with_intervals(learned.last)[[*CELL, "perplexity", "control", "control_perplexity", "ratio"]]
    return readable(frame)


def _notes(last: pd.DataFrame) -> list[str]:
    found = []
    if alone := ", ".join(last.language[last.control.isna()].unique()):
        found.append(f"No control was pre-trained on the same lines for {alone}.")
    for row in last.itertuples():
        if getattr(row, "other_counts", 0) > 0:
            lines = counted(int(row.other_counts), "line")
            found.append(
                f"In {lines} of {row.corpus}, {row.language} and its control differ in their number of "
                "tokens."
            )
    if (last.seeds == 1).any():
        found.append("With one base model, a ratio's interval is over lines alone.")
    return list(dict.fromkeys(found))


def _curves(results: Results, part: Part) -> Figure:
    """A panel for each control."""
    families = part.rows.groupby(part.rows.control.fillna(""), sort=False)
    figure, axes = panels(len(families), height=2.8)
    for panel, (control, rows) in zip(axes, families, strict=True):
        for language, own in rows.groupby("language", sort=False):
            steps = own.groupby("step")[["perplexity", "control_perplexity"]].mean()
            if language != control:
                panel.plot(steps.perplexity, **language_look(results, language))
            if control:
                panel.plot(steps.control_perplexity, "--", color="0.35", label="control")
                panel.set_title(f"beside {control}")
        panel.set(xlabel="step", ylabel="perplexity", yscale="log")
        panel.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        panel.yaxis.set_major_formatter("{x:,.0f}")
    return part.figure("learnability", figure, "Held-out perplexity, as the mean over seeds.")


def _against_recovery(results: Results, learned: Learnability, evidence: Evidence) -> list[Block]:
    group = evidence.widest
    rows = _with_controls(learned.last)
    rows = rows[(rows.corpus == group.corpus) & (rows.train_size == group.size)]
    rows = rows[rows.language.isin(group.measured())]
    if rows.empty:
        return []
    rows = rows.assign(gain=[group.gain(language)[0] for language in rows.language])
    figure, [panel] = panels(1, height=3 + 0.2 * len(rows))
    for row in rows.itertuples():
        panel.plot(row.ratio, row.gain, **point_look(results, row.language))
    panel.set(xlabel="perplexity over the control's", ylabel=f"gain in {title(group.metric)}")
    panel.locator_params("x", nbins=4)
    caption = (
        f"Ease of learning (left is easier) against ease of recovery (up is easier): {group.corpus}, "
        f"{group.size:,} lines, {group.setup}."
    )
    return [_relation(rows), Figure("learning-against-recovery", caption, figure)]


def _relation(rows: pd.DataFrame) -> str:
    question = "Is a language that is hard to learn also hard to recover?"
    rho, p_value = rank_correlation(rows.ratio, rows.gain)
    if pd.isna(rho):
        return (
            f"{question} To say needs {FEWEST_LANGUAGES} or more languages that differ. The figure has "
            f"{len(rows)}."
        )
    answer = "Not surely"
    if p_value < 0.05:
        answer = "On the whole, yes" if rho < 0 else "No, the reverse"
    return (
        f"{question} {answer}: over {len(rows)} languages, the rank correlation of the ratio with the gain "
        f"is {rho:+.2f}, with a p-value of {number(p_value)}."
    )
