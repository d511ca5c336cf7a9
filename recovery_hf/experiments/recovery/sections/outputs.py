"""What the predictions are like: how natural they read, which arcs they have, and one of them in full."""

from dataclasses import replace

import pandas as pd
from markupsafe import Markup

from recovery_hf.decoding.predictions import predictions_path, stored_predictions
from recovery_hf.experiments.recovery.analysis import Analysis
from recovery_hf.experiments.recovery.claims.evidence import Group
from recovery_hf.experiments.recovery.claims.jackknife import Estimate, interval
from recovery_hf.experiments.recovery.grid import Run
from recovery_hf.experiments.recovery.results import CELL, with_values
from recovery_hf.experiments.recovery.sections import parts
from recovery_hf.experiments.recovery.sections.curves import curve_figures
from recovery_hf.experiments.recovery.stored import EXAMPLE
from recovery_hf.report.page import Block, Figure, Section, Unsupported
from recovery_hf.report.pictures import ARC_KEY, arc_diagram
from recovery_hf.report.pieces import WORD_KEY, marked_words
from recovery_hf.report.plots import panels
from recovery_hf.report.tables import interval_columns
from recovery_hf.report.wording import relation_in_words
from recovery_hf.runs.storage import read_json
from recovery_hf.scoring.files import read_predictions
from recovery_hf.scoring.scores import reference_of

_EDGES = [-1, 1, 2, 4, 8, 16, float("inf")]
_DISTANCES = ["≤1", "2", "3–4", "5–8", "9–16", ">16"]
_RELATIONS_DRAWN = 10
_MOST_STEPS = 6
_EXAMPLE = Markup("<details><summary>{}</summary>{}</details>")
_ROW = Markup('<tr><td>{}</td><td dir="auto">{}</td></tr>')


def naturalness(study: Analysis) -> Section:
    groups = [group for group in study.evidence.shown if _has_adl(group)]
    if not groups:
        raise Unsupported("Needs adl among the metrics.")
    group = groups[0]
    frame = pd.DataFrame(_naturalness(one, language) for one in groups for language in one.languages)
    caption = (
        "The shortfall is the original's ADL less the output's, with its 95% interval. A shorter output has "
        "shorter arcs, so it is given again for outputs with as many words as their original."
    )
    if "wrong_but_fluent" in frame:
        caption += " Last is the share of wrong outputs whose perplexity is no higher than the original's."
    shortfalls = {language: _shortfall(group, language) for language in group.languages}
    trend = parts.by_sign(shortfalls, "shorter for", "longer for", "not clearly different for")
    table = parts.readable_table("naturalness", caption, frame, folded=not parts.any_clear(shortfalls))
    figures = [replace(figure, folded=True) for figure in curve_figures(study, "output")]
    return Section(
        f"This is for {group}. A wrong line can look natural too.",
        [table, *figures],
        f"Compared with the originals' arcs, those of the outputs are {trend}.",
    )


def _has_adl(group: Group) -> bool:
    return all(with_values(group.rows(language), ["adl"]) for language in group.languages)


def _shortfall(group: Group, language: str, same_length: bool = False) -> Estimate:
    rows = group.beside_originals(language, "adl")
    shortfall = rows.original - rows.adl
    return group.mean(
        language, rows, shortfall.where(rows.words == rows.predicted_words) if same_length else shortfall
    )


def _naturalness(group: Group, language: str) -> dict[str, object]:
    row = group.labels(language) | interval_columns("ADL shortfall", *interval(_shortfall(group, language)))
    row |= interval_columns("at equal length", *interval(_shortfall(group, language, same_length=True)))
    if len(with_values(group.rows(language), ["perplexity", "exact_match"])) == 2:
        wrong = group.beside_originals(language, "perplexity").query("exact_match == 0")
        row["wrong_but_fluent"] = (wrong.perplexity <= wrong.original).mean()
    return row


def arc_recovery(study: Analysis) -> Section:
    if study.arcs.empty:
        raise Unsupported("Needs gold trees, or a parser in scoring.parser.")
    arcs = study.arcs.assign(
        distance=pd.cut(study.arcs.length_after.astype(float), _EDGES, labels=_DISTANCES),
        relation=study.arcs.relation.map(relation_in_words),
    )
    trained = arcs[arcs.setup != "copy"]
    blocks: list[Block] = [_arcs_figure(study, part) for part in parts.drawable(trained)]
    for column in ("distance", "relation"):
        shares = arcs.groupby([*CELL, "setup", column]).recovered.agg(recovered="mean", arcs="size")
        caption = f"Arcs by {column}, for copy too. The counts are summed over seeds."
        blocks.append(parts.readable_table(f"arcs-by-{column}", caption, shares.reset_index(), folded=True))
    shown = next(parts.comparable(trained)).rows
    answer, by_distance = f"{shown.recovered.mean():.0%} of the arcs come back", _recovered(shown, "distance")
    if len(by_distance) > 1:
        (near, most), *_, (far, least) = by_distance.items()
        answer += f": {most:.0%} at a length of {near} in the perturbed line, and {least:.0%} at {far}"
    return Section(
        "An arc comes back if the prediction's parse has it too; with gold trees, if it has its direction "
        "and length again.",
        blocks,
        f"Over all languages, {answer}.",
    )


def _arcs_figure(study: Analysis, part: parts.Part) -> Figure:
    figure, (by_distance, by_relation) = panels(2)
    commonest = list(part.rows.relation.value_counts().index[:_RELATIONS_DRAWN])
    for language, own in part.rows.groupby("language", sort=False):
        style, shares = parts.language_look(study, language), _recovered(own, "distance")
        by_distance.plot(list(map(_DISTANCES.index, shares.index)), shares, **style)
        by_relation.plot(
            _recovered(own, "relation").reindex(commonest), range(len(commonest)), ls="", **style
        )
    by_distance.set_xticks(range(len(_DISTANCES)), _DISTANCES)
    by_distance.set(xlabel="length in the perturbed line", ylabel="share that comes back", ylim=(-0.03, 1.03))
    by_relation.set_yticks(range(len(commonest)), commonest)
    by_relation.set(xlabel="share that comes back", xlim=(-0.03, 1.03), ylim=(len(commonest) - 0.5, -0.5))
    return part.figure("arcs", figure, f"A point needs {parts.FEWEST_LINES} or more lines.")


def _recovered(arcs: pd.DataFrame, by: str) -> pd.Series:
    groups = arcs.groupby(by)
    return groups.recovered.mean()[groups.line.nunique() >= parts.FEWEST_LINES]


def examples(study: Analysis) -> Section:
    blocks, drawn = [], set()
    # One run of each corpus and language stands for the others.
    for run in {(run.cell.corpus, run.cell.language): run for run in study.models}.values():
        example = read_json(run.cell.references / EXAMPLE)
        words, arcs = example.get("words"), example.get("arcs", ())
        arcs = [(arc["dependent"], arc["head"], relation_in_words(arc["relation"])) for arc in arcs]
        if arcs and (run.cell.corpus, example["line"]) not in drawn:
            drawn.add((run.cell.corpus, example["line"]))
            blocks.append(
                _EXAMPLE.format(f"{run.cell.corpus}, the original", ARC_KEY + arc_diagram(words, arcs))
            )
        picture = arc_diagram(words, arcs, example["ranks"]) if arcs else Markup()
        blocks.append(_EXAMPLE.format(str(run), picture + WORD_KEY + _checkpoints(run, example["line"])))
    return Section("The test line nearest to ten words, and what each checkpoint made of it.", blocks)


def _checkpoints(run: Run, line: int) -> Markup:
    stored = [(system, step) for step, split, system in stored_predictions(run.folder) if split == "test"]
    steps = sorted({step for _, step in stored})
    shown = {steps[round(index * (len(steps) - 1) / (_MOST_STEPS - 1))] for index in range(_MOST_STEPS)}
    rows = []
    for system, step in sorted(entry for entry in stored if entry[1] in shown):
        prediction = read_predictions(predictions_path(run.folder, step, "test", system))[line]
        marked = marked_words(prediction.prediction, reference_of(prediction))
        rows.append(_ROW.format(f"{system}, step {step:,}", marked))
    head = _ROW.format("original", prediction.pair.answer) + _ROW.format("input", prediction.pair.perturbed)
    return Markup('<div class="scroll"><table><tbody>{}</tbody></table></div>').format(
        head + Markup().join(rows)
    )
