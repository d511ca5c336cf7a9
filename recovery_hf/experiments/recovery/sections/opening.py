"""What a stranger reads first: one sentence in each language, the findings, and one figure."""

from collections.abc import Iterator

from markupsafe import Markup
from matplotlib.ticker import PercentFormatter

from recovery_hf.corpora.passage import word_count
from recovery_hf.decoding.predictions import predictions_path
from recovery_hf.experiments.recovery.claims.criteria import CLAIMS
from recovery_hf.experiments.recovery.claims.evidence import Evidence, faithfulness
from recovery_hf.experiments.recovery.grid import Cell
from recovery_hf.experiments.recovery.learnability import Learnability
from recovery_hf.experiments.recovery.results import Results
from recovery_hf.experiments.recovery.sections.learning import learning_answer
from recovery_hf.experiments.recovery.sections.parts import Part, beside_copy, comparable
from recovery_hf.experiments.recovery.stored import EXAMPLE_WORDS
from recovery_hf.pairs.dataset import load_pairs
from recovery_hf.pairs.pair import Pair
from recovery_hf.report.claims import Judgement, judge
from recovery_hf.report.page import SENTENCE, Block, Figure, Section, findings_list
from recovery_hf.report.plots import bars
from recovery_hf.scoring.catalogue import title
from recovery_hf.scoring.files import read_predictions
from recovery_hf.training.config import Pretraining

_FEWEST_OF_A_KIND = 3


def opening(results: Results, judgement: Judgement | None, learned: Learnability) -> Section:
    findings: list[str] = []
    figures: list[Figure] = []
    if judgement:
        if faithfulness(results.final):
            part, metric = _main_part(results)
            findings += [_recovered(part, metric), *invertible_apart(results, part, metric)]
            figures.append(_recovery_figure(part, metric))
        findings.append(judgement.as_list())
    if not learned.last.empty:
        findings.append(learning_answer(learned))
        figures.append(_learning_figure(next(comparable(learned.last))))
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
    found = [_recovered(*_main_part(results))] if faithfulness(results.final) else []
    judgement = judge("recovery paper", CLAIMS, Evidence.of(results))
    verdicts = [f"{finding.verdict.capitalize()}: {finding.claim}." for finding in judgement.findings]
    return [*found, judgement.tally, *verdicts, *_scale(results)]


def _main_part(results: Results) -> tuple[Part, str]:
    part = next(comparable(beside_copy(results)))
    return part, faithfulness(part.rows)[0]


def _sentences(results: Results) -> Iterator[Markup]:
    """A language that lacks the line before it, as in another corpus, starts with an original of its own."""
    cells: dict[str, Cell] = {}
    for cell in results.datasets if results.config.pretrain_only else (run.cell for run in results.models):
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


def _recovered(part: Part, metric: str) -> str:
    rows = part.rows.set_index("language")
    best, worst = rows[metric].idxmax(), rows[metric].idxmin()
    scores, floor = rows[metric], rows[f"copy_{metric}"]
    form = "{:.2f}"
    found = f"The models' {title(metric)} is {scores[best]:.2f} from {best}"
    if metric == "exact_match":
        form = "{:.0%}"
        found = f"The models put {scores[best]:.0%} of new lines back exactly right from {best}"
    ends = list(dict.fromkeys([best, worst]))
    if best != worst:
        found += f", the easiest language, and {form.format(scores[worst])} from {worst}, the hardest"
    return f"{found}. Doing nothing would score {' and '.join(form.format(floor[name]) for name in ends)}."


def invertible_apart(results: Results, part: Part, metric: str) -> list[str]:
    """A finding only where both kinds have several languages, and their scores do not overlap."""
    scores = part.rows.set_index("language")[metric]
    invertible = [results.languages[language].invertible for language in scores.index]
    whole, lossy = scores[invertible], scores.drop(scores.index[invertible])
    if min(len(whole), len(lossy)) < _FEWEST_OF_A_KIND or whole.min() <= lossy.max():
        return []
    return [
        f"All {len(whole)} invertible languages come back better than all {len(lossy)} that lose "
        f"information: {title(metric)} is {whole.min():.2f} to {whole.max():.2f}, against "
        f"{lossy.min():.2f} to {lossy.max():.2f}."
    ]


def _scale(results: Results) -> list[str]:
    recipe = results.config.pretrain
    if not recipe or recipe.layers * recipe.width**2 >= Pretraining.layers * Pretraining.width**2:
        return []
    return [
        f"These are small models: {recipe.layers} layers of width {recipe.width}, where the recovery paper's "
        f"have {Pretraining.layers} of width {Pretraining.width}. Large ones may behave otherwise. The "
        "preset “paper” asks the same of them."
    ]


def _recovery_figure(part: Part, metric: str) -> Figure:
    rows = part.rows.set_index("language").sort_values(metric)
    figure, panel = bars(rows[metric], "the models")
    panel.plot(
        rows[f"copy_{metric}"], range(len(rows)), "|k", ms=9, mew=2, label="doing nothing", clip_on=False
    )
    panel.set(
        xlim=(0, 1), xlabel="lines put back exactly right" if metric == "exact_match" else title(metric)
    )
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    row = part.rows.iloc[0]
    caption = (
        f"What the models get back, after training on {row.train_size:,} lines of the corpus “{row.corpus}”"
    )
    return Figure("overview", f"{caption}, with the {row.setup.split()[0]} decoder.", figure)


def _learning_figure(part: Part) -> Figure:
    rows = part.rows.set_index("language").sort_values("perplexity", ascending=False)
    figure, panel = bars(rows.perplexity, "the language")
    panel.plot(rows.control_perplexity, range(len(rows)), "|k", ms=9, mew=2, label="its natural order")
    panel.set(xlabel="perplexity (lower is better learned)")
    return Figure("overview", f"How well each language is learned: {part.caption}.", figure)
