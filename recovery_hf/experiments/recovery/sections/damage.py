"""The damage that each language does, and which damage metric predicts recovery."""

from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

from recovery_hf.experiments.recovery.claims.draws import interval
from recovery_hf.experiments.recovery.claims.evidence import (
    FEWEST_LANGUAGES,
    Evidence,
    faithfulness,
    with_values,
)
from recovery_hf.experiments.recovery.results import CELL, Results
from recovery_hf.experiments.recovery.sections.parts import (
    Part,
    beside_copy,
    comparable,
    point_look,
    readable_table,
)
from recovery_hf.report.page import Block, Figure, Section, Table, Unsupported
from recovery_hf.report.plots import panels
from recovery_hf.report.tables import interval_columns, number, with_intervals
from recovery_hf.report.wording import in_words
from recovery_hf.scoring.catalogue import CATALOGUE, headline, measuring, title
from recovery_hf.scoring.entropy import TOO_LITTLE_TEXT

# Every order of up to this many languages is tried.
_EXACT_UP_TO = 9
_SAMPLED_ORDERS = 9999


def damage(results: Results) -> Section:
    # Every size of a corpus has the same test set; the largest gives the best entropies.
    def largest(system: str, keys: list[str]) -> pd.DataFrame:
        rows = results.reference(system).reset_index()
        return rows.sort_values("train_size", ascending=False, kind="stable").drop_duplicates(keys)

    inputs = largest("input", ["corpus", "language"])
    natural = largest("original", ["corpus"]).assign(language="(original)")
    natural = natural.rename(columns={"perplexity": "input_perplexity"})
    # The ADL of the gold trees, or else the parser's.
    lengths = natural.reindex(columns=["exact_input_adl", "adl"])
    natural[f"{results.config.scoring.convention}_input_adl"] = lengths.exact_input_adl.fillna(lengths.adl)
    frame = pd.concat([natural, inputs]).sort_values("corpus", kind="stable")
    metrics = _damage_metrics(results, inputs, measuring("damage"))
    of_arcs = [name for name in metrics if CATALOGUE[name].module == "arc_survival"]
    of_text = [name for name in metrics if name not in of_arcs]

    def table(name: str, caption: str, columns: list[str]) -> Table:
        rows = frame[["corpus", "language", *columns]].dropna(subset=columns, how="all")
        return readable_table(name, caption, rows, folded=False)

    blocks: list[Block] = ["Damage to arcs needs gold trees, or a parser in scoring.parser."]
    if of_arcs:
        caption = "The original's tree, projected onto the perturbed line by following every unit."
        if results.config.scoring.convention == "paper":
            caption += " Columns marked “paper” find words by their text, and measure only the arcs so found."
        blocks = [table("damage-arcs", caption, of_arcs)]
    if of_text:
        caption = (
            "Damage metrics that need no parser. The entropies are in bits a unit: a Kneser–Ney m-gram model "
            "is fitted to up to 10,000 training lines, less a tenth on which it is scored. They compare only "
            "within one corpus, size and unit."
        )
        blocks.append(table("damage-text", caption, of_text))
    if "local_entropy_m2" in inputs and inputs.local_entropy_m2.isna().any():
        blocks.append(TOO_LITTLE_TEXT)
    bits = results.table[results.table.metric == "bits"]
    bits = bits.groupby([*CELL, "objective", "english_control"], sort=False).agg(
        bits_per_line=("value", "mean"), sd_over_seeds=("value", "std"), lines=("n", "min")
    )
    caption = (
        "−log₂ q(original given perturbed) under the last checkpoint: an upper bound on the information "
        "that the language destroyed. For an invertible one, that is 0."
    )
    return Section(
        "What each language does to the test lines. Only the last table involves a trained model.",
        [*blocks, readable_table("damage-bits", caption, bits.reset_index(), folded=True)],
        _extremes(inputs),
    )


def _damage_metrics(results: Results, frame: pd.DataFrame, names: list[str]) -> list[str]:
    """Those that have values. The paper's variants are shown only in a study that asks for them."""
    names = [name for name in names if not CATALOGUE[name].duplicate]
    if results.config.scoring.convention != "paper":
        names = [name for name in names if not CATALOGUE[name].paper]
    return with_values(frame, names)


def _extremes(inputs: pd.DataFrame) -> str:
    rows = next(comparable(inputs)).rows.set_index("language")
    if with_values(rows, ["exact_both_kept"]):
        kept = rows.exact_both_kept
        mildest, worst = kept.idxmax(), kept.idxmin()
        answer = f"{mildest} leaves {kept[mildest]:.0%} of a line's arcs as they were"
        if worst != mildest:
            answer += f", the most of any, and {worst} {kept[worst]:.0%}, the fewest"
        return f"{answer}."
    if with_values(rows, ["local_entropy_m2"]):
        bits = rows.local_entropy_m2
        ends = [f"{bits[name]:.1f} bits under {name}" for name in (bits.idxmin(), bits.idxmax())]
        return f"To guess a unit from the one before it takes {', and up to '.join(dict.fromkeys(ends))}."
    return "These lines have no arcs to follow, and are too few for an entropy."


def rank_correlation(first: pd.Series, second: pd.Series) -> tuple[float, float]:
    """Spearman's ρ and its two-sided permutation p-value; NaN for a constant side, or too few points."""
    if len(first) < FEWEST_LANGUAGES or first.nunique() < 2 or second.nunique() < 2:
        return np.nan, np.nan
    x, y = (stats.zscore(stats.rankdata(side)) for side in (first, second))
    test = stats.permutation_test(
        (x,),
        lambda shuffled, axis: 1 + np.abs((shuffled * y).mean(axis=axis)),
        permutation_type="pairings",
        alternative="greater",
        n_resamples=np.inf if len(first) <= _EXACT_UP_TO else _SAMPLED_ORDERS,
        rng=np.random.default_rng(0),
    )
    return float((x * y).mean()), float(test.pvalue)


def dose_and_response(results: Results, evidence: Evidence) -> Section:
    frame, inputs = beside_copy(results), results.reference("input")
    doses = _damage_metrics(results, inputs, headline("damage"))
    frame = frame.join(inputs[doses], on=CELL)
    for metric in faithfulness(frame):
        room = 1 - frame[f"copy_{metric}"]
        frame[f"{metric}_gain"] = (frame[metric] - frame[f"copy_{metric}"]) / room.where(room > 0)
    parts = [part for part in comparable(frame) if len(part.rows) >= 3 and with_values(part.rows, doses)]
    if not parts:
        raise Unsupported("Needs a damage metric for three or more languages with one objective and decoder.")
    answer, blocks = _best_predictor(evidence, doses)
    blocks += [_scatter(results, part, with_values(part.rows, doses)) for part in parts]
    large = [part for part in parts if len(part.rows) >= FEWEST_LANGUAGES]
    blocks += [_correlations(part, with_values(part.rows, doses)) for part in large]
    return Section(
        "Each damage metric against recovery, and against the gain over copy. The gain matters because the "
        "share of arcs that a language keeps is close to the score for doing nothing.",
        [*blocks, Table("dose", "The points behind these figures.", frame, folded=True)],
        answer,
    )


def _best_predictor(evidence: Evidence, doses: list[str]) -> tuple[str, list[Block]]:
    group, found = evidence.widest, []
    for dose in doses:
        languages = group.measured(dose)
        if len(languages) >= FEWEST_LANGUAGES:
            rho = interval(group.agreement(dose, languages))
            columns = interval_columns("correlation", rho.estimate, rho.low, rho.high)
            found.append({"metric": dose, "languages": len(languages), **columns})
    if not found:
        return f"These languages are too few to say: a correlation needs {FEWEST_LANGUAGES} or more.", []
    frame = pd.DataFrame(found).sort_values("correlation", ascending=False, kind="stable")
    titled = frame.assign(metric=frame.metric.map(title))
    best, sure = titled.iloc[0], titled.metric[titled.correlation_ci_low > 0]
    answer = f"The best is {best.metric}, with a rank correlation of {best.correlation:.2f}."
    if len(sure):
        answer += f" Surely better than chance: {in_words(sure)}."
    else:
        answer += " None is surely better than chance."
    caption = (
        f"How well less damage goes with more gain in {title(group.metric)}: {group.corpus}, "
        f"{group.size:,} lines, {group.setup}. Invertible languages are compared among themselves, and so "
        "are the others. The intervals are over languages, lines and seeds."
    )
    return answer, [Table("damage-metrics", caption, frame, with_intervals(titled))]


def _scatter(results: Results, part: Part, doses: list[str]) -> Figure:
    metric = faithfulness(part.rows)[-1]
    figure, axes = panels(len(doses), columns=4, height=2.1, sharey=True)
    for panel, dose in zip(axes, doses, strict=True):
        for _, row in part.rows.iterrows():
            style = point_look(results, row.language)
            x, score, gain = row[dose], row[metric], row[f"{metric}_gain"]
            panel.plot([x, x], [score, gain], color=style["color"], linewidth=0.6)
            panel.plot(x, score, **style)
            panel.plot(x, gain, style["marker"], color=style["color"], markersize=7, markerfacecolor="white")
        panel.set(xlabel=title(dose))
        panel.margins(0.1)
    figure.supylabel(title(metric), fontsize=9)
    return part.figure("dose", figure, "Filled points are scores; hollow ones are gains over copy.")


def _correlations(part: Part, doses: list[str]) -> Table:
    """With the score that is nearest to the strings, and the one that is nearest to the structure."""
    metrics, found = faithfulness(part.rows), []
    outcomes = {metric: title(metric) for metric in (metrics[0], metrics[-1])}
    outcomes |= {f"{metric}_gain": f"gain in {name}" for metric, name in outcomes.items()}
    for dose, outcome in product(doses, outcomes):
        known = part.rows[[dose, outcome]].dropna()
        found.append((dose, outcome, *rank_correlation(known[dose], known[outcome]), len(known)))
    frame = pd.DataFrame(found, columns=["metric", "outcome", "rho", "p_value", "languages"])
    text = [
        "–" if pd.isna(row.rho) else f"{row.rho:+.2f} (p {number(row.p_value)})" for row in frame.itertuples()
    ]
    shown = frame.assign(text=text).set_index(["metric", "outcome"]).text.unstack(sort=False)
    shown = shown.rename(index=title, columns=outcomes).reset_index()
    kind = "exact" if len(part.rows) <= _EXACT_UP_TO else "sampled"
    caption = (
        f"{part.caption}: plain rank correlations (Spearman's ρ), with {kind} permutation p-values that are "
        "not corrected for their number."
    )
    return Table(f"correlations-{part.name}", caption, frame, shown, folded=True)
