"""Which of the original's arcs come back."""

import pandas as pd

from recovery_hf.report.page import Figure, Section, Table, Unsupported
from recovery_hf.report.plots import panels
from recovery_hf.study.results import CELL, Results
from recovery_hf.study.sections.naming import comparable, language_look, readable_table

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

    distances, relations = shares("distance").sort_values("distance", kind="stable"), shares("relation")
    blocks: list[Figure | Table] = []
    for name, caption, rows in comparable(arcs[arcs.setup != "copy"]):
        figure, (by_distance, by_relation) = panels(2, height=3)
        commonest = list(rows.relation.value_counts().index[:_RELATIONS_DRAWN])
        for language, own in rows.groupby("language", sort=False):
            style = language_look(results, language)
            by_distance.plot(own.groupby("distance").recovered.mean(), **style)
            by_relation.plot(
                own.groupby("relation").recovered.mean().reindex(commonest).to_numpy(), ls="", **style
            )
        by_distance.set_xticks(range(len(_DISTANCES)), _DISTANCES)
        by_distance.set(xlabel="length after perturbation", ylabel="share recovered", ylim=(-0.03, 1.03))
        by_relation.set_xticks(range(len(commonest)), commonest, rotation=60)
        by_relation.set(xlabel="the commonest relations", ylim=(-0.03, 1.03))
        blocks.append(Figure(f"arcs-{name}", f"{caption}.", figure))
    distances = distances.assign(
        distance=[_DISTANCES[int(index)] for index in distances.distance]
    ).sort_index()
    for name, frame in {"distance": distances, "relation": relations}.items():
        caption = f"Arcs by {name}, for copy too; the counts are summed over seeds."
        blocks.append(readable_table(f"arcs-by-{name}", caption, frame, folded=True))
    return Section(
        "The share of the original's arcs that the prediction's parse has too, by how far the perturbation "
        "stretched them and by relation. With gold trees, an arc counts if it has its signed length again.",
        blocks,
    )
