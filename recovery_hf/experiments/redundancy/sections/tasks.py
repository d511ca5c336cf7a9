"""The tasks: consistency, PMI by task and length (figures 3 and 10), table 2, and the models used."""

import pandas as pd

from recovery_hf.experiments.redundancy.results import (
    Results,
    consistency_of,
    needed,
    pooled_redundancy,
    sentence_means,
)
from recovery_hf.experiments.redundancy.sections.opening import where_order_matters
from recovery_hf.experiments.redundancy.tasks import PAPER_TASKS, title
from recovery_hf.report.page import Figure, Section, Table
from recovery_hf.report.plots import look, panels
from recovery_hf.report.tables import interval_columns, number, with_intervals
from recovery_hf.scoring import catalogue

_ACCURACY = ("accuracy", "accuracy_ci_low", "accuracy_ci_high", "chance", "near_chance")
_ROLES = {
    "reordering_model": "reordering model (q)",
    "prior": "prior (p)",
    "reranker": "helps to choose a reconstruction",
}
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
    headings = {"accuracy": "plain accuracy", "chance": "commonest label", "too_long_items": "too long"}
    shown = (
        with_intervals(table).drop(columns=["near_chance", "too_long_scramblings"]).rename(columns=headings)
    )
    caption = (
        "Accuracy on the items as they stand, and consistency on those it got right, with 95% intervals."
    )
    return Section(
        "At a consistency of 1, word order does not matter to the classifier. With two labels, a coin toss "
        "would get 0.5. A classifier that gives one label to every scrambled text can get less.",
        [Table("consistency", caption, table, shown)],
        where_order_matters(results),
    )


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
        many = len(rows) > 500
        panel.scatter(
            rows.words, rows.pmi_per_word, s=8, alpha=0.5, label=name, rasterized=many, **look(index)
        )
    panel.set(xlabel="Sentence length (words)", ylabel="PMI per word")
    table = pd.DataFrame({"task": title(name), **stage.facts} for name, stage in results.pmi.items())
    tables = [stage.table for stage in results.pmi.values()]
    table = table.join(
        [sentence_means(tables, key) for key in ("pmi", "pmi_per_word", "log2_q", "order_information")]
    )
    table = table.join(pd.DataFrame(interval_columns("redundancy", *pooled_redundancy(t)) for t in tables))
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
    most, least = (
        f"{max(redundancy[task], 0):.0%} in {task}" for task in (redundancy.idxmax(), redundancy.idxmin())
    )
    shares = most if most == least else f"from {least} to {most}"
    return f"Of a sentence's order, the words alone give away {shares}. A better model may find more."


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


def models(results: Results) -> Section:
    rows = [
        (f"classifier of {title(name)}", stage.settings["classifier"])
        for name, stage in results.consistency.items()
    ]
    for stage in filter(None, (results.validation, results.grammar, *results.pmi.values())):
        rows += [(role, stage.settings[key]) for key, role in _ROLES.items() if stage.settings.get(key)]
    named = [
        (role, *version.rpartition("@")[::2]) for role, version in dict.fromkeys(needed(rows, "consistency"))
    ]
    summary = "A version is a commit on the Hub, or a digest of a folder's files."
    if any(stage.facts["bf16"] for stage in results.consistency.values()):
        summary += " Classifiers ran in bf16, a faster and less exact arithmetic."
    if origin := results.model:
        summary += (
            f" The reordering model was trained here, from {origin['base_model']}, on "
            f"{origin['pairs_seen']:,} scrambled sentences of {origin['corpus']}."
        )
    table = pd.DataFrame(named, columns=["role", "model", "version"])
    return Section(summary, [Table("models", "The models behind this report.", table)])
