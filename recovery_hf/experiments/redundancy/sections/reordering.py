"""The reordering model: the corpus estimate, the grammar check, figures 7 to 9 and table 1."""

import numpy as np
import pandas as pd

from recovery_hf.experiments.redundancy.results import (
    Results,
    by_sentence,
    means_by_task,
    needed,
    search_caveat,
)
from recovery_hf.experiments.redundancy.tasks import title
from recovery_hf.report.page import Figure, Section, Table, Unsupported
from recovery_hf.report.plots import COLOURS, look, panels
from recovery_hf.report.tables import with_interval, with_intervals
from recovery_hf.scoring import catalogue

_EXAMPLES, _EXAMPLE_WORDS = 10, 4
_ACCURACIES = {"control_accuracy": "Control (scrambled)", "probe_accuracy": "Probe (reconstructed)"}
# The paper's figures.
GRAMMAR_ACCURACY, CONTROL_ACCURACY = {"A": 0.948, "B": 0.506}, 0.3
_MEANS = ("pmi", "pmi_per_word", "log2_q", "log2_p", "order_information", "redundancy")
_INTERVAL = ["value", "ci_low", "ci_high"]


def corpus_estimate(results: Results) -> Section:
    stage = needed(results.validation, "validation")
    means = {key: by_sentence(stage.table, key) for key in (*_MEANS, "exact", *_ACCURACIES)}
    table = pd.DataFrame(means, index=_INTERVAL).T.reset_index(names="measure")
    shown = pd.DataFrame({"measure": table.measure.map(catalogue.title)})
    shown["mean [95%]"] = [with_interval(*mean) for mean in means.values()]
    facts, settings = stage.facts, stage.settings
    renormalised = "renormalised" if settings["renormalise"] else "not renormalised"
    return Section(
        f"Of {facts['sentences']:,} held-out sentences of {settings['corpus']}, {facts['with_unknown']} hold "
        f"an <unk> and {facts['too_long']} are too long to score. q is {renormalised}.{search_caveat(stage)}",
        [Table("corpus-estimate", "Means over held-out sentences.", table, shown, folded=True)],
        f"It puts {stage.table.exact.mean():.0%} of new sentences back exactly.",
    )


def grammar_check(results: Results) -> Section:
    scored, rows = needed(results.grammar, "grammar").table, []
    for kind, of_type in scored.groupby("type"):
        for cue, part in [("all", of_type), *of_type.groupby("cue")]:
            paper = GRAMMAR_ACCURACY[str(kind)] if cue == "all" else None
            accuracy = by_sentence(part, "exact")
            rows.append((kind, cue, part.sentence.nunique(), *accuracy, part.mirrored.mean(), paper))
    table = pd.DataFrame(rows, columns=["type", "cue", "sentences", *_INTERVAL, "mirrored", "paper"])
    shown = table.drop(columns=_INTERVAL)
    shown.insert(3, "accuracy", [with_interval(*row) for row in table[_INTERVAL].to_numpy()])
    whole = table[table.cue == "all"]
    figure, [panel] = panels(1)
    places = [f"Type {kind}" for kind in whole.type]
    panel.bar(places, whole.value, width=0.5, color=COLOURS[5], label="ours")
    draws = scored.groupby(["type", "scrambling"]).exact.mean().reset_index()
    panel.plot("Type " + draws.type, draws.exact, "k_", markersize=14, label="each scrambling")
    panel.plot(places, whole.paper, linestyle="", markersize=6, label="paper", **look(1))
    panel.set(ylabel="Exactly restored", ylim=(0, 1.02))
    caption = "By cue. Mirrored is the share restored with the two roles swapped."
    return Section(
        "The first are of type A, such as “Tom eats the cake”; the others of type B: “Tom helps Anna”.",
        [
            Figure("figure-7-grammar", "Figure 7. Accuracy on the grammar, unseen in training.", figure),
            Table("grammar", caption, table, shown, folded=True),
        ],
        f"The reordering model restores {whole.value.iloc[0]:.0%} of sentences in which animacy or agreement "
        f"shows who does what, and {whole.value.iloc[1]:.0%} of those in which only order does.",
    )


def _reconstructed(results: Results) -> dict[str, pd.DataFrame]:
    stages = needed(results.pmi, "pmi")
    return {title(name): stage.table.dropna(subset="probe_accuracy") for name, stage in stages.items()}


def probe_accuracy(results: Results) -> Section:
    tasks = _reconstructed(results)
    means = {name: rows.groupby("sentence")[list(_ACCURACIES)].mean() for name, rows in tasks.items()}
    pooled, [panel] = panels(1)
    apart, axes = panels(len(tasks), columns=4, height=1.9, sharex=True)
    every = pd.concat(means.values())
    for target, name, rows in [(panel, "", every), *zip(axes, means, means.values(), strict=True)]:
        for index, (key, label) in enumerate(_ACCURACIES.items()):
            target.hist(rows[key], np.linspace(0, 1, 21), color=COLOURS[1 - index], alpha=0.55, label=label)
        target.set(title=name, xlabel="Accuracy")
    panel.axvline(CONTROL_ACCURACY, color="black", linestyle="--", linewidth=1, label="Paper's control")
    for figure in (pooled, apart):
        figure.supylabel("Sentences", fontsize="medium")
    table = means_by_task(tasks, *_ACCURACIES)
    shown = with_intervals(table).rename(columns=_ACCURACIES)
    return Section(
        f"Accuracy compares a line with the original, letter by letter, over {len(every):,} sentences.",
        [
            Figure(
                "figure-8-accuracy",
                "Figure 8. Probe and control accuracy of all sentences.",
                pooled,
                folded=True,
            ),
            Figure("figure-9-accuracy-by-task", "Figure 9. The same, by task.", apart, folded=True),
            Table("probe-accuracy", "Means, with 95% intervals.", table, shown, folded=True),
        ],
        f"A reconstruction scores {every.probe_accuracy.mean():.2f} out of 1, and a scrambled sentence "
        f"{every.control_accuracy.mean():.2f}.",
    )


def lowest_pmi(results: Results) -> Section:
    rows = pd.concat([rows.assign(task=name) for name, rows in _reconstructed(results).items()])
    rows = rows[rows.words >= _EXAMPLE_WORDS]
    if rows.empty:
        raise Unsupported(f"It needs a sentence of {_EXAMPLE_WORDS} words or more.")
    lowest = rows.sort_values("pmi_per_word", kind="stable").drop_duplicates("text").head(_EXAMPLES)
    lowest = lowest[["task", "text", "reconstruction", "pmi", "pmi_per_word"]]
    caption, shown = "Table 1. The lowest PMI per word.", lowest.rename(columns=catalogue.title)
    summary = f"These are among the reconstructed sentences of {_EXAMPLE_WORDS} words or more."
    return Section(summary, [Table("table-1-lowest-pmi", caption, lowest, shown, folded=True)])
