"""The tasks: accuracy and consistency, table 2, and PMI by task and length (figures 3 and 10)."""

import pandas as pd

from recovery_hf.experiments.redundancy.chance import seems_mislabelled
from recovery_hf.experiments.redundancy.order_information import pooled_redundancy
from recovery_hf.experiments.redundancy.published import PAPER_TASKS, title
from recovery_hf.experiments.redundancy.results import Results, consistency_of, needed, sentence_means
from recovery_hf.experiments.redundancy.sections.answers import where_order_matters
from recovery_hf.report.page import Figure, Section, Table
from recovery_hf.report.plots import look, panels
from recovery_hf.report.tables import interval_columns, number, with_intervals
from recovery_hf.runs.stage import Stored
from recovery_hf.scoring import catalogue

_ACCURACY = ("accuracy", "accuracy_ci_low", "accuracy_ci_high", "chance", "near_chance")
_TOO_LONG = ("too_long_items", "too_long_scramblings")


def consistency(results: Results) -> Section:
    rows: list[dict] = []
    for name, stage in needed(results.consistency, "consistency").items():
        classifier = stage.settings["classifier"].rpartition("@")[0]
        row = {"task": title(name), "classifier": classifier, "items": len(stage.table)}
        row |= {key: stage.facts[key] for key in (*_ACCURACY, *_TOO_LONG)}
        row["counted"] = int((stage.table.scramblings > 0).sum())
        rows.append(row | interval_columns("consistency", *consistency_of(stage)))
    table = pd.DataFrame(rows)
    shown = with_intervals(table).drop(columns=["near_chance", *_TOO_LONG])
    shown["chance"] = list(map(_chance, results.consistency.values()))
    shown = shown.rename(columns={"accuracy": "plain accuracy", "chance": "commonest label"})
    caption = (
        "Accuracy on the items as they stand, and consistency on those it got right, with 95% intervals."
    )
    return Section(
        "At a consistency of 1, word order does not matter to the classifier. With two labels, a coin toss "
        "would get 0.5. A classifier that gives one label to every scrambled text can get less.",
        [Table("consistency", caption, table, shown)],
        where_order_matters(results),
    )


def _chance(stage: Stored) -> str:
    remark = " (check the labels)" if seems_mislabelled(stage) else " (near)" * stage.facts["near_chance"]
    return number(stage.facts["chance"]) + remark


def pmi_by_task(results: Results) -> Section:
    means = {
        title(name): stage.table.groupby("sentence")[["words", "pmi", "pmi_per_word"]].mean().dropna()
        for name, stage in needed(results.pmi, "pmi").items()
    }
    boxes, [panel] = panels(1, height=0.6 + 0.3 * len(means))
    panel.boxplot(
        [rows.pmi_per_word for rows in means.values()],
        tick_labels=list(means),
        orientation="horizontal",
        flierprops={"markersize": 3},
    )
    panel.set(xlabel="PMI per word", ylim=(len(means) + 0.5, 0.5))
    scatter, [panel] = panels(1, height=3.2)
    for index, (name, rows) in enumerate(means.items()):
        panel.scatter(
            rows.words,
            rows.pmi_per_word,
            s=8,
            alpha=0.5,
            label=name,
            rasterized=len(rows) > 500,
            **look(index),
        )
    panel.set(xlabel="Sentence length (words)", ylabel="PMI per word")
    table = pd.DataFrame({"task": title(name), **stage.facts} for name, stage in results.pmi.items())
    tables = [stage.table for stage in results.pmi.values()]
    for key in ("pmi", "pmi_per_word", "log2_q", "order_information"):
        if all(key in one for one in tables):
            table = table.join(sentence_means(tables, key))
    table = table.join(
        pd.DataFrame(interval_columns("redundancy", *pooled_redundancy(one)) for one in tables)
    )
    shown = (
        with_intervals(table)
        .rename(columns={"with_unknown": "with an <unk>"})
        .rename(columns=catalogue.title)
    )
    every = pd.concat(means.values())
    total, per_word = (
        every[key].corr(every.words) if every.words.nunique() > 1 else float("nan")
        for key in ("pmi", "pmi_per_word")
    )
    return Section(
        f"Over {len(every):,} sentences, length correlates at {number(total)} with PMI, and at "
        f"{number(per_word)} with PMI per word. {int((every.pmi < 0).sum())} have a negative PMI; the paper "
        "finds a considerable number.",
        [
            Figure("figure-10-pmi", "Figure 10. Each sentence's PMI per word, by task.", boxes),
            Figure("figure-3-length", "Figure 3. Sentence length and PMI per word.", scatter),
            Table("pmi", "Means over each task's sentences, with 95% intervals.", table, shown),
        ],
        _given_away(table.set_index("task").redundancy.dropna()),
    )


def _given_away(redundancy: pd.Series) -> str:
    if redundancy.empty:
        return ""
    if redundancy.max() <= 0:
        return "This reordering model cannot tell: it does no better than a blind guess."
    ends = dict.fromkeys([redundancy.idxmax(), redundancy.idxmin()])
    shares = " and the least, ".join(f"{max(redundancy[task], 0):.0%}, in {task}" for task in ends)
    most = "the most, " * (len(ends) > 1)
    return f"Of a sentence's order, the words alone give away {most}{shares}. A better model may find more."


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
