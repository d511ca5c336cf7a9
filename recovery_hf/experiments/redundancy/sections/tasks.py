"""The tasks: consistency, PMI by task and length (figures 3 and 10), table 2, and the models used."""

import pandas as pd

from recovery_hf.experiments.redundancy.results import (
    Results,
    means_by_task,
    needed,
    reordering_fault,
    search_caveat,
)
from recovery_hf.experiments.redundancy.sections.opening import where_order_matters
from recovery_hf.experiments.redundancy.tasks import PAPER_TASKS, title
from recovery_hf.report.page import Figure, Section, Table
from recovery_hf.report.plots import look, panels
from recovery_hf.report.tables import interval_columns, with_intervals
from recovery_hf.report.wording import in_words
from recovery_hf.scoring import catalogue

_ACCURACY = ("accuracy", "accuracy_ci_low", "accuracy_ci_high", "chance", "near_chance")
_ROLES = {"reordering_model": "reordering model (q)", "prior": "prior (p)", "reranker": "reranker"}


def consistency(results: Results) -> Section:
    rows: list[dict] = []
    for name, stage in needed(results.consistency, "consistency").items():
        classifier = stage.settings["classifier"].rpartition("@")[0]
        row = {"task": title(name), "classifier": classifier, "items": len(stage.table)}
        row |= {key: stage.facts[key] for key in (*_ACCURACY, "too_long_items", "too_long_scramblings")}
        row["counted"] = int((stage.table.scramblings > 0).sum())
        rows.append(row | interval_columns("consistency", *results.kept[name]))
    table = pd.DataFrame(rows)
    headings = {"accuracy": "plain accuracy", "chance": "commonest label", "too_long_items": "too long"}
    shown = with_intervals(table).drop(columns=["near_chance", "too_long_scramblings"])
    caption = "Accuracy on the items as they stand, and consistency on those it got right."
    return Section(
        "At a consistency of 1, word order does not matter. With two labels, a coin toss would get 0.5.",
        [Table("consistency", caption, table, shown.rename(columns=headings))],
        where_order_matters(results),
    )


def pmi_by_task(results: Results) -> Section:
    tables = {title(name): stage.table for name, stage in needed(results.pmi, "pmi").items()}
    boxes, [box_panel] = panels(1, height=0.6 + 0.3 * len(tables))
    scatter, [panel] = panels(1, height=3.2)
    for index, (name, scored) in enumerate(tables.items()):
        rows = scored.groupby("sentence")[["words", "pmi_per_word"]].mean().dropna()
        box_panel.boxplot(rows.pmi_per_word, positions=[index], widths=0.5, orientation="horizontal")
        style = look(index) | {"s": 8, "alpha": 0.5, "rasterized": len(rows) > 500}
        panel.scatter(rows.words, rows.pmi_per_word, label=name, **style)
    box_panel.set(xlabel="PMI per word", ylim=(len(tables) - 0.5, -0.5), yticklabels=list(tables))
    panel.set(xlabel="Sentence length (words)", ylabel="PMI per word")
    table = means_by_task(tables, "pmi", "pmi_per_word", "log2_q", "order_information", "redundancy")
    facts = pd.DataFrame(stage.facts for stage in results.pmi.values())
    table = table.join(facts.drop(columns="ranks_at_chance", errors="ignore"))
    shown = with_intervals(table).rename(columns={"with_unknown": "with an <unk>"})
    caption = "Means over each task's sentences, with 95% intervals."
    negative = sum((rows.groupby("sentence").pmi.mean() < 0).sum() for rows in tables.values())
    at_chance = [title(name) for name, stage in results.pmi.items() if reordering_fault(name, stage)]
    above_chance = table[table.redundancy.notna() & ~table.task.isin(at_chance)]
    shares = [f"{row.redundancy:.0%} in {row.task}" for row in above_chance.itertuples()]
    answer = "This reordering model cannot tell: it does no better than a blind guess."
    caveat = max(map(search_caveat, results.pmi.values()), key=len)
    if shares:
        bound = "an estimated" if caveat else "at least"
        answer = f"Of a sentence's order, the words alone give away {bound} {in_words(shares)}."
    return Section(
        f"PMI is negative for {negative:,} sentences. The paper finds a considerable number.{caveat}",
        [
            Figure("figure-10-pmi", "Figure 10. Each sentence's PMI per word, by task.", boxes),
            Figure("figure-3-length", "Figure 3. Sentence length and PMI per word.", scatter, folded=True),
            Table("pmi", caption, table, shown.rename(columns=catalogue.title), folded=True),
        ],
        answer,
    )


def statistics(results: Results) -> Section:
    rows = []
    for name, stage in needed(results.consistency, "consistency").items():
        row: dict[str, object] = {"task": title(name)}
        for key in ("train_items", "items", "mean_words", "sentences"):
            row |= {key: stage.facts[key], f"paper_{key}": getattr(PAPER_TASKS.get(name), key, None)}
        rows.append(row | {"dropped_rows": sum(stage.facts["dropped_rows"].values())})
    table = pd.DataFrame(rows, dtype=object)
    shown = table.dropna(axis=1, how="all").rename(columns=catalogue.title)
    return Section(
        "The tasks as they were read, before any sampling. Sentences are split by rule.",
        [Table("table-2-tasks", "Table 2. The size of each task.", table, shown, folded=True)],
    )


def models(results: Results) -> Section:
    rows = []
    for name, stage in results.consistency.items():
        precision = ", in bf16" if stage.facts["bf16"] else ""
        rows.append((f"classifier of {title(name)}{precision}", stage.settings["classifier"]))
    for stage in filter(None, (results.validation, results.grammar, *results.pmi.values())):
        rows += [(role, stage.settings[key]) for key, role in _ROLES.items() if stage.settings.get(key)]
    table = pd.DataFrame(needed(rows, "consistency"), columns=["role", "model"]).drop_duplicates()
    table[["model", "version"]] = table.model.str.rsplit("@", n=1, expand=True)
    summary = "A version is a commit on the Hub, or a digest of a folder's files."
    if results.model:
        summary += (
            " The reordering model was trained here, from {base_model}, on {pairs_seen:,} scrambled "
            "sentences of {corpus}."
        ).format_map(results.model)
    return Section(summary, [Table("models", "The models behind this report.", table, folded=True)])
