"""What the predictions are like: how natural they read, which arcs they have, and one of them in full."""

import numpy as np
import pandas as pd
from markupsafe import Markup

from recovery_hf.core.intervals import estimate
from recovery_hf.decoding.predictions import predictions_path, stored_predictions
from recovery_hf.experiments.recovery.grid import Run
from recovery_hf.experiments.recovery.results import CELL, Results, with_values
from recovery_hf.experiments.recovery.sections import parts
from recovery_hf.experiments.recovery.stored import EXAMPLE
from recovery_hf.report.page import Block, Figure, Section, Table, Unsupported
from recovery_hf.report.pictures import ARC_KEY, arc_diagram
from recovery_hf.report.pieces import WORD_KEY, marked_words
from recovery_hf.report.plots import panels
from recovery_hf.report.tables import interval_columns, with_intervals
from recovery_hf.report.wording import counted
from recovery_hf.runs.storage import read_json
from recovery_hf.scoring.catalogue import headline, title
from recovery_hf.scoring.files import read_predictions
from recovery_hf.scoring.scores import reference_of

_EDGES = [-1, 1, 2, 4, 8, 16, float("inf")]
_DISTANCES = ["≤1", "2", "3–4", "5–8", "9–16", ">16"]
_RELATIONS_DRAWN = 12
_MOST_STEPS = 6
_MOST_UNFOLDED = 3
_EXAMPLE = Markup("<details {}><summary>{}</summary>{}</details>")
_ROW = Markup('<tr><td>{}</td><td dir="auto">{}</td></tr>')


def naturalness(results: Results) -> Section:
    keys = [*CELL, "setup", "step", "metric"]
    scores = results.trained[results.trained.split == "test"].groupby(keys, sort=False).value.mean()
    scores = scores.unstack(sort=False).reindex(columns=["f1", *headline("output")])
    scores = scores.dropna(subset="f1").dropna(subset=headline("output"), how="all")
    if scores.empty:
        raise Unsupported(f"Needs f1 among the metrics, and {' or '.join(headline('output'))}.")
    blocks: list[Block] = [_against_f1(results, part) for part in parts.drawable(scores.reset_index())]
    answers = []
    if with_values(scores, ["perplexity"]):
        answers.append(_fluent_but_wrong(results))
    if with_values(scores, ["adl"]):
        answer, table = _undershoot(results)
        answers.append(answer)
        blocks.append(table)
    return Section(
        "Perplexity and output ADL need no reference, so a fluent but wrong line can score well on them. "
        "Here they stand against their natural values, and against triple F1.",
        blocks,
        " ".join(answers),
    )


def _against_f1(results: Results, part: parts.Part) -> Figure:
    metrics, natural = with_values(part.rows, headline("output")), results.reference("original")
    figure, axes = panels(len(metrics))
    for cell, rows in part.rows.groupby(CELL, sort=False):
        steps, style = rows.sort_values("step"), parts.language_look(results, cell[1])
        for panel, metric in zip(axes, metrics, strict=True):
            panel.plot(steps.f1, steps[metric], linewidth=0.8, **style)
            panel.plot(steps.f1.iloc[-1], steps[metric].iloc[-1], style["marker"], color=style["color"], ms=9)
            panel.axhline(natural.loc[cell, metric], color="0.35", ls="-.", lw=1, label="original lines")
            panel.set(xlabel=title("f1"), ylabel=title(metric))
    return part.figure("naturalness", figure, "The large point is the last checkpoint.")


def _beside_originals(results: Results, metric: str) -> pd.DataFrame:
    originals = results.lines[results.lines.system == "original"][[*CELL, "line", metric]]
    lines = results.lines[results.lines.setup.isin(results.final.setup)]
    lines = lines.merge(originals, on=[*CELL, "line"], suffixes=("", "_original"))
    return lines.dropna(subset=[metric, f"{metric}_original"])


def _fluent_but_wrong(results: Results) -> str:
    lines = _beside_originals(results, "perplexity")
    wrong = lines[lines.f1 < 1]
    fluent = wrong.perplexity <= wrong.perplexity_original
    return (
        f"Of the {counted(len(wrong), 'output')} with a wrong arc, {fluent.sum():,} read at least as "
        "fluently as their original, by perplexity."
    )


def _undershoot(results: Results) -> tuple[str, Table]:
    lines = _beside_originals(results, "adl")
    lines = lines.assign(gap=lines.adl - lines.adl_original)
    rows = []
    for key, group in lines.groupby([*CELL, "setup"], sort=False):
        row = dict(zip([*CELL, "setup"], key, strict=True))
        same_length = group[group.words == group.predicted_words]
        for name, subset in {"all": group, "same_length": same_length}.items():
            gaps = subset.groupby("line").gap.mean()
            interval = estimate(gaps.tolist())[1:] if len(gaps) else (np.nan, np.nan)
            row |= interval_columns(name, gaps.mean(), *interval) | {f"{name}_lines": len(gaps)}
        rows.append(row)
    frame = pd.DataFrame(rows)
    caption = (
        "Output ADL less the original's, paired by line, with 95% intervals. Shorter outputs have "
        "shorter arcs, so the second estimate takes only outputs with as many words as the original."
    )
    shorter, longer = (frame.all_ci_high < 0).sum(), (frame.all_ci_low > 0).sum()
    answer = f"Output ADL is too low in {shorter} of {counted(len(frame), 'case')}, and too high in {longer}."
    shown = parts.readable(with_intervals(frame))
    return answer, Table("adl-undershoot", caption, frame, shown, folded=len(frame) > 12)


def arc_recovery(results: Results) -> Section:
    if results.arcs.empty:
        raise Unsupported("Needs gold trees, or a parser in scoring.parser.")
    arcs = results.arcs.assign(distance=pd.cut(results.arcs.length_after.astype(float), _EDGES, labels=False))

    def shares(column: str) -> pd.DataFrame:
        groups = arcs.groupby([*CELL, "setup", column], sort=False)
        return groups.recovered.agg(recovered="mean", arcs="size").reset_index()

    distances, relations = parts.in_order(shares("distance"), "distance"), shares("relation")
    blocks: list[Block] = []
    trained = arcs[arcs.setup != "copy"]
    for part in parts.drawable(trained):
        rows = part.rows
        figure, (by_distance, by_relation) = panels(2, height=3)
        commonest = list(rows.relation.value_counts().index[:_RELATIONS_DRAWN])
        for language, own in rows.groupby("language", sort=False):
            style = parts.language_look(results, language)
            by_distance.plot(_recovered(own, "distance"), **style)
            by_relation.plot(_recovered(own, "relation").reindex(commonest).to_numpy(), ls="", **style)
        by_distance.set_xticks(range(len(_DISTANCES)), _DISTANCES)
        by_distance.set(xlabel="length after perturbation", ylabel="share recovered", ylim=(-0.03, 1.03))
        by_relation.set_xticks(range(len(commonest)), commonest, rotation=60)
        by_relation.set(xlabel="the commonest relations", ylim=(-0.03, 1.03))
        blocks.append(part.figure("arcs", figure, f"A point needs {parts.FEWEST_LINES} or more lines."))
    distances = distances.assign(distance=[_DISTANCES[int(index)] for index in distances.distance])
    for name, frame in {"distance": distances, "relation": relations}.items():
        caption = f"Arcs by {name}, for copy too; the counts are summed over seeds."
        blocks.append(parts.readable_table(f"arcs-by-{name}", caption, frame, folded=True))
    return Section(
        "The share of the original's arcs that the prediction's parse has too, by how far the perturbation "
        "stretched them and by relation. With gold trees, an arc counts if it has its signed length again.",
        blocks,
        _arcs_answer(next(parts.comparable(trained)).rows),
    )


def _recovered(arcs: pd.DataFrame, by: str) -> pd.Series:
    groups = arcs.groupby(by)
    return groups.recovered.mean()[groups.line.nunique() >= parts.FEWEST_LINES]


def _arcs_answer(arcs: pd.DataFrame) -> str:
    answer = f"Over all languages, {arcs.recovered.mean():.0%} of the arcs come back"
    by_distance = _recovered(arcs, "distance")
    if len(by_distance) > 1:
        near, far = by_distance.iloc[[0, -1]]
        lengths = [_DISTANCES[int(index)] for index in by_distance.index]
        answer += f": {near:.0%} of those whose length became {lengths[0]}, and {far:.0%} at {lengths[-1]}"
    return f"{answer}."


def examples(results: Results) -> Section:
    # The last run of each corpus and language stands for the others.
    runs = {(run.cell.corpus, run.cell.language): run for run in results.models}.values()
    blocks, drawn, right = [], set(), 0
    for place, run in enumerate(runs):
        example = read_json(run.cell.references / EXAMPLE)
        arcs = [(arc["dependent"], arc["head"], arc["relation"]) for arc in example.get("arcs", ())]
        if arcs and (run.cell.corpus, example["line"]) not in drawn:
            drawn.add((run.cell.corpus, example["line"]))
            heading = Markup("<h3>{}: the original</h3>").format(run.cell.corpus)
            blocks += [heading, arc_diagram(example["words"], arcs)]
        table, restored = _checkpoints(run, example["line"])
        body = arc_diagram(example["words"], arcs, example["ranks"]) + table if arcs else table
        blocks.append(_EXAMPLE.format("open" if place < _MOST_UNFOLDED else "", str(run), body))
        right += restored
    return Section(
        "The test line nearest to ten words, and what each checkpoint made of it.",
        [WORD_KEY, ARC_KEY, *blocks] if drawn else [WORD_KEY, *blocks],
        f"Of the {counted(len(runs), 'model')} below, {right} put their line back exactly in the end.",
    )


def _checkpoints(run: Run, line: int) -> tuple[Markup, bool]:
    """Their table, and whether its last row is the original."""
    stored = [(system, step) for step, split, system in stored_predictions(run.folder) if split == "test"]
    steps = sorted({step for _, step in stored})
    shown = {steps[round(index * (len(steps) - 1) / (_MOST_STEPS - 1))] for index in range(_MOST_STEPS)}
    rows = []
    for system, step in sorted(entry for entry in stored if entry[1] in shown):
        prediction = read_predictions(predictions_path(run.folder, step, "test", system))[line]
        marked = marked_words(prediction.prediction, reference_of(prediction))
        rows.append(_ROW.format(f"{system}, step {step:,}", marked))
    head = _ROW.format("original", prediction.pair.answer) + _ROW.format("input", prediction.pair.perturbed)
    table = Markup('<div class="scroll"><table>{}{}</table></div>').format(head, Markup().join(rows))
    return table, prediction.prediction.strip() == reference_of(prediction).strip()
