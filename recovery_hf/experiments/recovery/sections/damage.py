"""The damage that each language does, and which damage metric predicts recovery."""

import numpy as np
import pandas as pd

from recovery_hf.experiments.recovery.analysis import Analysis
from recovery_hf.experiments.recovery.claims.evidence import CEILING, FEWEST_LANGUAGES, Group
from recovery_hf.experiments.recovery.results import CELL, Results, with_values
from recovery_hf.experiments.recovery.sections import parts
from recovery_hf.report.page import Block, Figure, Section, Unsupported
from recovery_hf.report.plots import panels
from recovery_hf.report.tables import interval_columns
from recovery_hf.report.wording import in_words
from recovery_hf.scoring.catalogue import CATALOGUE, headline, measuring, title
from recovery_hf.scoring.entropy import TOO_LITTLE_TEXT

_MEASURES = {
    "exact_both_kept": "The share of arcs that keep both their direction and their length",
    "local_entropy_m2": "The 2-local entropy, in bits,",
}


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
    if not metrics:
        raise Unsupported(f"Damage to arcs needs gold trees or a parser. {TOO_LITTLE_TEXT}")
    rows = frame[["corpus", "language", *metrics]].dropna(subset=metrics, how="all")
    notes = ["Arcs are those of the original's tree, followed into the perturbed line."]
    if not any(CATALOGUE[name].needs == "trees" for name in metrics):
        notes = ["Damage to arcs needs gold trees, or a parser in scoring.parser."]
    if any(CATALOGUE[name].paper for name in metrics):
        notes.append("Columns marked “paper” find words by their text, and measure only the arcs so found.")
    if "input_perplexity" in metrics:
        notes.append("Input perplexity counts the markers, which copy drops.")
    if "local_entropy_m2" in metrics:
        notes.append("Entropies are of training lines, and compare only within one corpus and unit.")
    blocks: list[Block] = [parts.readable_table("damage", " ".join(notes), rows)]
    if "local_entropy_m2" in inputs and inputs.local_entropy_m2.isna().any():
        blocks.append(TOO_LITTLE_TEXT)
    return Section("", blocks, _extremes(inputs))


def _damage_metrics(results: Results, frame: pd.DataFrame, names: list[str]) -> list[str]:
    """Those that have values. The paper's variants are shown only in a study that asks for them."""
    names = [name for name in names if not CATALOGUE[name].duplicate]
    if results.config.scoring.convention != "paper":
        names = [name for name in names if not CATALOGUE[name].paper]
    return with_values(frame, names)


def _extremes(inputs: pd.DataFrame) -> str:
    rows = next(parts.comparable(inputs)).rows.set_index("language")
    metrics = with_values(rows, _MEASURES)
    if not metrics:
        return ""
    values = rows[metrics[0]]
    ends = dict.fromkeys(f"{values[name]:.2f} under {name}" for name in (values.idxmin(), values.idxmax()))
    return f"{_MEASURES[metrics[0]]} {'runs from' if len(ends) > 1 else 'is'} {' to '.join(ends)}."


def dose_and_response(study: Analysis) -> Section:
    group, doses = study.evidence.groups[0], _damage_metrics(study, study.evidence.damage, headline("damage"))
    answer, frame = correlations(group, doses)
    doses, points = list(frame.metric), study.evidence.damage.reset_index()[[*CELL, *frame.metric]]
    gains = [group.labels(name) | {"gain": group.gain(name).value} for name in group.measured()]
    points = pd.DataFrame(gains).merge(points, on=CELL)
    figure, axes = panels(len(doses), columns=4, height=2.1, sharey=True)
    for panel, dose in zip(axes, doses, strict=True):
        for _, row in points.iterrows():
            panel.plot(row[dose], row.gain, **parts.point_look(study, row.language))
        panel.set(xlabel=title(dose))
        panel.margins(0.1)
    figure.supylabel(f"gain in {title(group.metric)}", fontsize=9)
    caption = f"The rank correlation of less damage with more gain in {title(group.metric)}, for {group}."
    return Section(
        "Invertible languages are compared among themselves, and so are the others. Languages that score "
        f"{CEILING} or more are left out. The intervals are over languages.",
        [
            parts.readable_table("correlations-with-gain", caption, frame),
            Figure("dose", "The gain over copy against each damage metric.", figure, folded=True),
            parts.readable_table("dose", "The points of that figure.", points, folded=True),
        ],
        answer,
    )


def correlations(group: Group, doses: list[str]) -> tuple[str, pd.DataFrame]:
    """Of each damage metric with the gain, and which of them are surely above zero."""
    frame = pd.DataFrame(
        {"metric": dose, "languages": len(languages)}
        | interval_columns("correlation", *_by_fisher(group.agreement(dose, languages).value, len(languages)))
        for dose, languages in zip(doses, map(group.measured, doses), strict=True)
        if len(languages) >= FEWEST_LANGUAGES
    )
    if frame.empty:
        raise Unsupported(f"Needs {FEWEST_LANGUAGES} languages that score under {CEILING}.")
    sure = frame.metric[frame.correlation_ci_low > 0].map(title)
    answer = f"Better than chance: {in_words(sure)}." if len(sure) else "None is clearly better than chance."
    return answer, frame


def _by_fisher(correlation: float, count: int) -> list[float]:
    """With its 95% interval, by Fisher's z with Fieller's variance for ranks, and one variable held fixed."""
    z, reach = np.arctanh(np.clip(correlation, -0.99, 0.99)), 1.96 * np.sqrt(1.06 / (count - 4))
    return [correlation, min(np.tanh(z - reach), correlation), max(np.tanh(z + reach), correlation)]
