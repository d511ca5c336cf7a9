"""One test line, followed across checkpoints."""

from markupsafe import Markup

from recovery_hf.decoding.predictions import predictions_path, stored_predictions
from recovery_hf.experiments.recovery.grid import Run
from recovery_hf.experiments.recovery.results import Results, setup_of
from recovery_hf.experiments.recovery.stored import example_path
from recovery_hf.report.arcs import ARC_KEY, arc_diagram
from recovery_hf.report.markup import WORD_KEY, marked_words
from recovery_hf.report.page import Section
from recovery_hf.report.wording import counted
from recovery_hf.runs.storage import read_json
from recovery_hf.scoring.files import read_predictions
from recovery_hf.scoring.scores import reference_of

_MOST_STEPS = 6
_MOST_UNFOLDED = 3
_FOLDED = Markup("<details><summary>{}</summary>{}</details>")
_ROW = Markup("<tr><td>{}</td><td>{}</td></tr>")


def examples(results: Results) -> Section:
    blocks, corpora = [WORD_KEY], set[tuple[str, int]]()
    # The last run of each corpus and language stands for the others.
    runs, right = {(run.cell.corpus, run.cell.language): run for run in results.models}.values(), 0
    for place, run in enumerate(runs):
        example = read_json(example_path(run.cell.references))
        arcs = [(arc["dependent"], arc["head"], arc["relation"]) for arc in example.get("arcs", ())]
        if arcs and (key := (run.cell.corpus, example["line"])) not in corpora:
            blocks += [] if corpora else [ARC_KEY]
            corpora.add(key)
            blocks += [
                Markup("<h3>{}: the original</h3>").format(key[0]),
                arc_diagram(example["words"], arcs),
            ]
        table, restored = _checkpoints(results, run, example["line"], with_original=not arcs)
        body = arc_diagram(example["words"], arcs, example["ranks"]) + table if arcs else table
        form = Markup("<h3>{}</h3>{}") if place < _MOST_UNFOLDED else _FOLDED
        blocks.append(form.format(str(run), body))
        right += restored
    drawn = "its dependency arcs before and after each perturbation, and " if corpora else ""
    return Section(
        f"The test line nearest to ten words: {drawn}what the checkpoints made of it. It was chosen by "
        "length alone.",
        blocks,
        f"Of the {counted(len(runs), 'model')} below, {right} put their line back exactly in the end.",
    )


def _checkpoints(results: Results, run: Run, line: int, with_original: bool) -> tuple[Markup, bool]:
    """Their table, and whether its last row is the original."""
    stored = [(system, step) for step, split, system in stored_predictions(run.folder) if split == "test"]
    steps = sorted({step for _, step in stored})
    shown = {steps[round(index * (len(steps) - 1) / (_MOST_STEPS - 1))] for index in range(_MOST_STEPS)}
    model, rows = results.models[run], []
    for system, step in sorted(entry for entry in stored if entry[1] in shown):
        prediction = read_predictions(predictions_path(run.folder, step, "test", system))[line]
        setup = setup_of({"system": system, "objective": model["objective"], **model["origin"]})
        rows.append(
            _ROW.format(
                f"{setup}, step {step:,}", marked_words(prediction.prediction, reference_of(prediction))
            )
        )
    head = _ROW.format("input", prediction.pair.perturbed)
    if with_original:
        head = _ROW.format("original", prediction.pair.answer) + head
    table = Markup('<div class="scroll"><table>{}{}</table></div>').format(head, Markup().join(rows))
    return table, prediction.prediction.strip() == reference_of(prediction).strip()
