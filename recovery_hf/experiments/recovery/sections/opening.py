"""What a stranger reads first: one sentence in each language, the findings, and one figure."""

from collections.abc import Iterator

import pandas as pd
from markupsafe import Markup

from recovery_hf.corpora.passage import word_count
from recovery_hf.decoding.predictions import predictions_path
from recovery_hf.experiments.recovery.claims.criteria import CLAIMS
from recovery_hf.experiments.recovery.claims.evidence import Evidence
from recovery_hf.experiments.recovery.grid import Cell, cells_of
from recovery_hf.experiments.recovery.results import Results, faithfulness
from recovery_hf.experiments.recovery.sections.learning import learning_answer
from recovery_hf.experiments.recovery.sections.parts import Part, beside_copy, comparable, names_of
from recovery_hf.experiments.recovery.stored import EXAMPLE_WORDS
from recovery_hf.pairs.dataset import load_pairs
from recovery_hf.pairs.pair import Pair
from recovery_hf.report.claims import Judgement, judge
from recovery_hf.report.page import SENTENCE, Block, Figure, Section, findings_list
from recovery_hf.report.plots import bars
from recovery_hf.scoring.catalogue import title
from recovery_hf.scoring.files import read_predictions
from recovery_hf.training.config import Pretraining

_MARK = {"ms": 9, "mew": 2, "clip_on": False}


def opening(results: Results, judgement: Judgement | None, learned: pd.DataFrame) -> Section:
    findings, figures = [], []
    if faithfulness(results.final):
        part = next(comparable(beside_copy(results)))
        findings.append(_recovered(part))
        figures.append(_recovery_figure(part))
    if judgement:
        findings.append(judgement.as_list())
    if not learned.empty:
        findings.append(learning_answer(learned))
        figures.append(_learning_figure(next(comparable(learned))))
    findings += _scale(results)
    blocks: list[Block] = [Markup().join(_sentences(results)), findings_list(findings), *figures[:1]]
    task = "how much of the original a model can get back" if judgement else "how easily a model learns each"
    return Section(
        "An impossible language is ordinary text, rearranged by a rule that no human language has. This "
        f"study asks {task}. Here is one sentence in each of its languages.",
        blocks,
    )


def plain_findings(results: Results) -> list[str]:
    """The findings on recovery as plain text, which quotes no line."""
    found = [_recovered(next(comparable(beside_copy(results))))] if faithfulness(results.final) else []
    judgement = judge("recovery paper", CLAIMS, Evidence.of(results))
    verdicts = [f"{finding.verdict.capitalize()}: {finding.claim}." for finding in judgement.findings]
    return [*found, judgement.tally, *verdicts, *_scale(results)]


def _sentences(results: Results) -> Iterator[Markup]:
    """A language that lacks the line before it, as in another corpus, starts with an original of its own."""
    cells: dict[str, Cell] = {}
    for cell in results.datasets if results.config.pretrain_only else cells_of(results.models):
        cells.setdefault(cell.language, cell)
    text = None
    for language in sorted(cells, key=results.config.languages.index):
        pairs = _test_pairs(cells[language])
        pair = min(pairs, key=lambda one: (one.text != text, abs(word_count(one.text) - EXAMPLE_WORDS)))
        if pair.text != text:
            text = pair.text
            yield SENTENCE.format("the original", text, "")
        yield SENTENCE.format(language, pair.perturbed.strip(), results.languages[language].description)


def _test_pairs(cell: Cell) -> list[Pair]:
    if not cell.fine_tunes:
        return load_pairs(cell.dataset).pairs("test")
    return [line.pair for line in read_predictions(predictions_path(cell.references, 0, "test", "copy"))]


def _recovered(part: Part) -> str:
    metric = faithfulness(part.rows)[0]
    rows = part.rows.set_index("language")
    if len(rows) > 1 and rows[metric].nunique() == 1:
        return f"In {title(metric)}, the models score {rows[metric].max():.2f} in every language."
    ends = rows.loc[list(dict.fromkeys([rows[metric].idxmax(), rows[metric].idxmin()]))]
    scores = " down to ".join(f"{score:.2f} for {language}" for language, score in ends[metric].items())
    floors = " and ".join(f"{score:.2f}" for score in ends[f"copy_{metric}"])
    return f"In {title(metric)}, the models score {scores}. Doing nothing would score {floors}."


def _scale(results: Results) -> list[str]:
    recipe = results.config.pretrain
    if not recipe or recipe.layers * recipe.width**2 >= Pretraining.layers * Pretraining.width**2:
        return []
    return [
        f"These are small models: {recipe.layers} layers of width {recipe.width}, where the recovery paper's "
        f"have {Pretraining.layers} of width {Pretraining.width}. Large ones may behave otherwise."
    ]


def _recovery_figure(part: Part) -> Figure:
    metric = faithfulness(part.rows)[0]
    rows = part.rows.set_index("language").sort_values(metric)
    figure, panel = bars(rows[metric], "the models")
    panel.plot(rows[f"copy_{metric}"], range(len(rows)), "|k", label="doing nothing", **_MARK)
    panel.set(xlim=(0, 1), xlabel=title(metric))
    return Figure("overview", f"What the models get back: {part.caption}.", figure)


def _learning_figure(part: Part) -> Figure:
    rows = part.rows.set_axis(names_of(part.rows)).sort_values("perplexity", ascending=False)
    figure, panel = bars(rows.perplexity, "the language")
    panel.plot(rows.control_perplexity, range(len(rows)), "|k", label="its natural order", **_MARK)
    panel.set(xlabel="perplexity (lower is better learned)")
    return Figure("overview", f"How well each language is learned: {part.caption}.", figure)
