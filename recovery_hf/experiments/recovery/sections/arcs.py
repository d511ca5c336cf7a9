"""Which of the original's arcs come back."""

import pandas as pd

from recovery_hf.experiments.recovery.results import CELL, Results
from recovery_hf.experiments.recovery.sections.naming import (
    FEWEST_LINES,
    comparable,
    drawable,
    in_order,
    language_look,
    readable_table,
)
from recovery_hf.report.page import Figure, Section, Table, Unsupported
from recovery_hf.report.plots import panels

_EDGES = [-1, 1, 2, 4, 8, 16, float("inf")]
_DISTANCES = ["≤1", "2", "3–4", "5–8", "9–16", ">16"]
_RELATIONS_DRAWN = 12


def arc_recovery(results: Results) -> Section:
    if results.arcs.empty:
        raise Unsupported("Needs gold trees, or a parser in scoring.parser.")
    arcs = results.arcs.assign(distance=pd.cut(results.arcs.length_after.astype(float), _EDGES, labels=False))

    def shares(column: str) -> pd.DataFrame:
        groups = arcs.groupby([*CELL, "setup", column], sort=False)
        return groups.recovered.agg(recovered="mean", arcs="size").reset_index()

    distances, relations = in_order(shares("distance"), "distance"), shares("relation")
    blocks: list[Figure | Table] = []
    trained = arcs[arcs.setup != "copy"]
    for part in drawable(trained):
        rows = part.rows
        figure, (by_distance, by_relation) = panels(2, height=3)
        commonest = list(rows.relation.value_counts().index[:_RELATIONS_DRAWN])
        for language, own in rows.groupby("language", sort=False):
            style = language_look(results, language)
            by_distance.plot(_recovered(own, "distance"), **style)
            by_relation.plot(_recovered(own, "relation").reindex(commonest).to_numpy(), ls="", **style)
        by_distance.set_xticks(range(len(_DISTANCES)), _DISTANCES)
        by_distance.set(xlabel="length after perturbation", ylabel="share recovered", ylim=(-0.03, 1.03))
        by_relation.set_xticks(range(len(commonest)), commonest, rotation=60)
        by_relation.set(xlabel="the commonest relations", ylim=(-0.03, 1.03))
        blocks.append(part.figure("arcs", figure, f"A point needs arcs from {FEWEST_LINES} or more lines."))
    distances = distances.assign(distance=[_DISTANCES[int(index)] for index in distances.distance])
    for name, frame in {"distance": distances, "relation": relations}.items():
        caption = f"Arcs by {name}, for copy too; the counts are summed over seeds."
        blocks.append(readable_table(f"arcs-by-{name}", caption, frame, folded=True))
    return Section(
        "The share of the original's arcs that the prediction's parse has too, by how far the perturbation "
        "stretched them and by relation. With gold trees, an arc counts if it has its signed length again.",
        blocks,
        _answer(next(comparable(trained)).rows),
    )


def _recovered(arcs: pd.DataFrame, by: str) -> pd.Series:
    groups = arcs.groupby(by)
    return groups.recovered.mean()[groups.line.nunique() >= FEWEST_LINES]


def _answer(arcs: pd.DataFrame) -> str:
    answer = f"Over all languages, {arcs.recovered.mean():.0%} of the arcs come back"
    if len(by_distance := _recovered(arcs, "distance")) > 1:
        near, far = by_distance.iloc[[0, -1]]
        lengths = [_DISTANCES[int(index)] for index in by_distance.index]
        answer += f": {near:.0%} of those whose length became {lengths[0]}, and {far:.0%} at {lengths[-1]}"
    commonest = arcs.relation.value_counts().index[:_RELATIONS_DRAWN]
    if len(by_relation := _recovered(arcs[arcs.relation.isin(commonest)], "relation")) > 1:
        answer += (
            f". Of the common relations, {by_relation.idxmax()} does best ({by_relation.max():.0%}) and "
            f"{by_relation.idxmin()} worst ({by_relation.min():.0%})"
        )
    return f"{answer}."
