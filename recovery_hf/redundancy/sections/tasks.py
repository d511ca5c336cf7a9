"""The tasks: accuracy and consistency, table 2, and PMI by task and length (figures 3 and 10)."""

import pandas as pd

from recovery_hf.redundancy.chance import seems_mislabelled
from recovery_hf.redundancy.published import PAPER_TASKS, title
from recovery_hf.redundancy.results import Results, needed, sentence_means
from recovery_hf.report.page import Figure, Section, Table
from recovery_hf.report.plots import look, panels
from recovery_hf.report.tables import interval_columns, number, with_intervals
from recovery_hf.stages import Stored
from recovery_hf.standalone.intervals import estimate, ratio

_ACCURACY = ("accuracy", "accuracy_ci_low", "accuracy_ci_high", "chance", "near_chance")
_TOO_LONG = ("too_long_items", "too_long_scramblings")


def consistency(results: Results) -> Section:
    rows: list[dict] = []
    for name, stage in needed(results.consistency, "consistency").items():
        counts = stage.table[stage.table.scramblings > 0][["consistent", "scramblings"]].to_numpy().tolist()
        kept = estimate(counts, ratio) if counts else (float("nan"),) * 3
        classifier = stage.settings["classifier"].rpartition("@")[0]
        row = {"task": title(name), "classifier": classifier, "items": len(stage.table)}
        row |= {key: stage.facts[key] for key in (*_ACCURACY, *_TOO_LONG)}
        rows.append(row | {"counted": len(counts)} | interval_columns("consistency", *kept))
    table = pd.DataFrame(rows)
    shown = with_intervals(table).drop(columns=["near_chance", *_TOO_LONG])
    shown["chance"] = list(map(_chance, results.consistency.values()))
    shown = shown.rename(columns={"accuracy": "plain accuracy", "chance": "commonest label"})
    caption = (
        "Accuracy on the items as they stand, and consistency on those it got right, with 95% intervals."
    )
    return Section(
        "Consistency is the share of scramblings on which a classifier keeps a right answer. At 1, word "
        "order does not matter to it.",
        [Table("consistency", caption, table, shown)],
    )


def _chance(stage: Stored) -> str:
    remark = " (check the labels)" if seems_mislabelled(stage) else " (near)" * stage.facts["near_chance"]
    return number(stage.facts["chance"]) + remark


def pmi_by_task(results: Results) -> Section:
    means = {
        title(name): stage.table.groupby("sentence")[["words", "pmi"]].mean().dropna()
        for name, stage in needed(results.pmi, "pmi").items()
    }
    boxes, [panel] = panels(1, height=0.6 + 0.3 * len(means))
    panel.boxplot(
        [rows.pmi for rows in means.values()],
        tick_labels=list(means),
        orientation="horizontal",
        flierprops={"markersize": 3},
    )
    panel.set(xlabel="PMI (bits)", ylim=(len(means) + 0.5, 0.5))
    scatter, [panel] = panels(1, height=3.2)
    for index, (name, rows) in enumerate(means.items()):
        panel.scatter(
            rows.words, rows.pmi, s=8, alpha=0.5, label=name, rasterized=len(rows) > 500, **look(index)
        )
    panel.set(xlabel="Sentence length (words)", ylabel="PMI (bits)")
    table = pd.DataFrame({"task": title(name), **stage.facts} for name, stage in results.pmi.items())
    for key in ("pmi", "pmi_per_word", "log2_q"):
        table = table.join(sentence_means([stage.table for stage in results.pmi.values()], key))
    caption = "Means in bits, with 95% intervals. The third column counts sentences with an <unk>."
    every = pd.concat(means.values())
    correlation = every.pmi.corr(every.words) if every.words.nunique() > 1 else float("nan")
    return Section(
        f"Over {len(every):,} sentences, length and PMI correlate at {number(correlation)}; the paper calls "
        f"its correlation not substantial. {int((every.pmi < 0).sum())} have a negative PMI; the paper finds "
        "a considerable number.",
        [
            Figure("figure-10-pmi", "Figure 10. Each sentence's mean PMI, by task.", boxes),
            Figure("figure-3-length", "Figure 3. Sentence length and PMI.", scatter),
            Table("pmi", caption, table, with_intervals(table)),
        ],
    )


def statistics(results: Results) -> Section:
    keys, rows = ("train_items", "items", "mean_words", "sentences"), []
    for name, stage in needed(results.consistency, "consistency").items():
        row: dict[str, object] = {"task": title(name)}
        for key in keys:
            row |= {key: stage.facts[key], f"paper_{key}": getattr(PAPER_TASKS.get(name), key, None)}
        rows.append(row | {"dropped_rows": sum(stage.facts["dropped_rows"].values())})
    table = pd.DataFrame(rows, dtype=object)
    shown = table[["task"]].copy()
    for key in keys:
        shown[key.replace("_", " ")] = [
            number(ours) + ("" if paper is None else f" ({number(paper)})")
            for ours, paper in zip(table[key], table[f"paper_{key}"], strict=True)
        ]
    shown["dropped rows"] = table.dropped_rows
    return Section(
        "The tasks as they were read, before any sampling. Sentences are split by rule.",
        [Table("table-2-tasks", "Table 2. The paper's values are in brackets.", table, shown)],
    )
