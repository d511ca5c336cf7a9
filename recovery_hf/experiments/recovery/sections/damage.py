"""The damage that each language does, and which damage metric predicts recovery."""

import pandas as pd

from recovery_hf.experiments.recovery.claims.evidence import FEWEST_LANGUAGES, Evidence
from recovery_hf.experiments.recovery.claims.jackknife import interval
from recovery_hf.experiments.recovery.results import CELL, Results, faithfulness, with_values
from recovery_hf.experiments.recovery.sections import parts
from recovery_hf.report.page import Block, Figure, Section, Table, Unsupported
from recovery_hf.report.plots import panels
from recovery_hf.report.tables import interval_columns, with_intervals
from recovery_hf.report.wording import in_words
from recovery_hf.scoring.catalogue import CATALOGUE, headline, measuring, title
from recovery_hf.scoring.entropy import TOO_LITTLE_TEXT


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
        return parts.readable_table(name, caption, rows, folded=False)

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
        [*blocks, parts.readable_table("damage-bits", caption, bits.reset_index(), folded=True)],
        _extremes(inputs),
    )


def _damage_metrics(results: Results, frame: pd.DataFrame, names: list[str]) -> list[str]:
    """Those that have values. The paper's variants are shown only in a study that asks for them."""
    names = [name for name in names if not CATALOGUE[name].duplicate]
    if results.config.scoring.convention != "paper":
        names = [name for name in names if not CATALOGUE[name].paper]
    return with_values(frame, names)


def _extremes(inputs: pd.DataFrame) -> str:
    rows = next(parts.comparable(inputs)).rows.set_index("language")
    metrics = with_values(rows, ["exact_both_kept", "local_entropy_m2"])
    if not metrics:
        return "These lines have no arcs to follow, and are too few for an entropy."
    values = rows[metrics[0]]
    ends = dict.fromkeys(f"{values[name]:.2f} under {name}" for name in (values.idxmin(), values.idxmax()))
    return f"The measure “{title(metrics[0])}” is {', and up to '.join(ends)}."


def dose_and_response(results: Results) -> Section:
    frame, inputs = parts.beside_copy(results), results.reference("input")
    doses = _damage_metrics(results, inputs, headline("damage"))
    frame = frame.join(inputs[doses], on=CELL)
    for metric in faithfulness(frame):
        room = 1 - frame[f"copy_{metric}"]
        frame[f"{metric}_gain"] = (frame[metric] - frame[f"copy_{metric}"]) / room.where(room > 0)
    wide = [part for part in parts.comparable(frame) if len(part.rows) >= 3 and with_values(part.rows, doses)]
    if not wide:
        raise Unsupported("Needs a damage metric for three or more languages with one objective and decoder.")
    answer, tables = correlations(Evidence.of(results), doses)
    figures = [_scatter(results, part, with_values(part.rows, doses)) for part in wide]
    return Section(
        "Each damage metric against recovery, and against the gain over copy. The gain matters because the "
        "share of arcs that a language keeps is close to the score for doing nothing.",
        [*tables, *figures, Table("dose", "The points behind these figures.", frame, folded=True)],
        answer,
    )


def correlations(evidence: Evidence, doses: list[str]) -> tuple[str, list[Table]]:
    """Of each damage metric with the gain. The answer speaks of the group with the most languages."""
    rows = []
    for group in sorted(evidence.groups, key=lambda one: -len(one.languages)):
        for dose in doses:
            languages = group.measured(dose)
            if len(languages) >= FEWEST_LANGUAGES:
                row = {"models": str(group), "gain in": title(group.metric), "metric": dose}
                rho = interval_columns("correlation", *interval(group.agreement(dose, languages)))
                rows.append(row | {"languages": len(languages)} | rho)
    if not rows:
        return f"These languages are too few to say: a correlation needs {FEWEST_LANGUAGES} or more.", []
    frame = pd.DataFrame(rows)
    titled = frame.assign(metric=frame.metric.map(title))
    sure = titled.metric[(titled.models == titled.models[0]) & (titled.correlation_ci_low > 0)]
    answer = f"Better than chance: {in_words(sure)}." if len(sure) else "None is clearly better than chance."
    caption = (
        "The rank correlation of less damage with more gain. Invertible languages are compared among "
        "themselves, and so are the others. The intervals are over languages, lines and seeds."
    )
    return answer, [Table("correlations-with-gain", caption, frame, with_intervals(titled))]


def _scatter(results: Results, part: parts.Part, doses: list[str]) -> Figure:
    metric = faithfulness(part.rows)[-1]
    figure, axes = panels(len(doses), columns=4, height=2.1, sharey=True)
    for panel, dose in zip(axes, doses, strict=True):
        for _, row in part.rows.iterrows():
            style = parts.point_look(results, row.language)
            x, score, gain = row[dose], row[metric], row[f"{metric}_gain"]
            panel.plot([x, x], [score, gain], color=style["color"], linewidth=0.6)
            panel.plot(x, score, **style)
            panel.plot(x, gain, style["marker"], color=style["color"], markersize=7, markerfacecolor="white")
        panel.set(xlabel=title(dose))
        panel.margins(0.1)
    figure.supylabel(title(metric), fontsize=9)
    return part.figure("dose", figure, "Filled points are scores; hollow ones are gains over copy.")
