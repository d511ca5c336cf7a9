"""What a stranger reads first: one figure, the findings, and one sentence in each language."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import Any
from unicodedata import normalize

from markupsafe import Markup

from recovery_hf.corpora.passage import word_count
from recovery_hf.decoding.predictions import predictions_path
from recovery_hf.experiments.recovery.analysis import Analysis
from recovery_hf.experiments.recovery.claims.evidence import STILL_RISING, Group
from recovery_hf.experiments.recovery.claims.jackknife import interval
from recovery_hf.experiments.recovery.grid import Cell, cells_of
from recovery_hf.experiments.recovery.results import faithfulness
from recovery_hf.experiments.recovery.sections.learning import learning_answer
from recovery_hf.experiments.recovery.sections.parts import by_sign
from recovery_hf.experiments.recovery.stored import EXAMPLE_WORDS
from recovery_hf.pairs.dataset import load_pairs
from recovery_hf.pairs.pair import Pair
from recovery_hf.report.page import SENTENCE, Block, Figure, Section, bullets
from recovery_hf.report.plots import COLOURS, panels
from recovery_hf.report.tables import number
from recovery_hf.report.wording import counted, in_words
from recovery_hf.scoring.catalogue import title
from recovery_hf.scoring.files import read_predictions
from recovery_hf.training.config import Pretraining

# The bars of the leading figure, with their colours.
_BARS = {
    "copy": "0.65",
    "model": COLOURS[0],
    "ngram": COLOURS[4],
    "observer": COLOURS[3],
    "ceiling": COLOURS[2],
}
_TOLD_THE_RULE = ("ngram", "observer")


def opening(study: Analysis) -> Section:
    blocks: list[Block] = [overview(study)] if faithfulness(study.final) else []
    blocks += [Markup("<h2>What was found</h2>"), bullets(plain_findings(study))]
    blocks += [Markup("<h2>One sentence in each language</h2>"), Markup().join(_sentences(study))]
    task = "how much of the original a model gets back" if study.models else "how easily a model learns each"
    return Section(
        "An impossible language is ordinary text, rearranged by a rule that no human language has. This "
        f"study asks {task}.",
        blocks,
    )


def overview(study: Analysis) -> Figure:
    """For each language: the floor, the model, the references that are told the rule, and the ceiling."""
    group = study.evidence.shown[0]
    told = [system for system in _TOLD_THE_RULE if any(group.has(name, system) for name in group.languages)]
    bars = ["copy", "model", *told, "ceiling"]
    figure, axes = panels(len(group.languages), height=0.35 + 0.24 * len(bars))
    for panel, language in zip(axes, group.languages, strict=True):
        for place, bar in enumerate(bars):
            _draw_bar(panel, place, bar, group, language)
        panel.set_yticks(range(len(bars)), bars)
        panel.set_title(language, loc="left", fontweight="bold")
        panel.set(xlim=(0, 1.22), ylim=(len(bars) - 0.5, -0.5), xticks=[])
        panel.spines.bottom.set_visible(False)
        panel.grid(False)
    figure.supxlabel(title(group.metric), fontsize="medium")
    caption = (
        "The copy baseline shows how much the rule leaves intact. The gap between the model and the ceiling "
        "is what the model failed to learn."
    )
    if told:
        caption += f" Unlike the model, {in_words(told)} {'are' if len(told) > 1 else 'is'} told the rule."
    return Figure("overview", f"{caption} For {group}, with 95% intervals.", figure)


def _draw_bar(panel: Any, place: int, bar: str, group: Group, language: str) -> None:
    setup = {"model": group.setup, "ceiling": "inverse"}.get(bar, bar)
    end, label = 0.0, "does not apply"
    if group.has(language, setup):
        value, low, high = interval(group.score(language, setup))
        end, label = min(high, 1), number(value)
        panel.barh(place, value, height=0.7, color=_BARS[bar])
        panel.hlines(place, max(low, 0), end, color="black", linewidth=1)
    elif bar == "ceiling":
        label = "not scored" if group.evidence.invertible[language] else "unknown: the rule loses information"
    panel.text(end + 0.02, place, label, va="center", fontsize=8)


def plain_findings(study: Analysis) -> list[str]:
    """The findings as plain text, which quotes no line."""
    found = list(_recovered(study.evidence.shown[0])) if faithfulness(study.final) else []
    learned = study.learnability.last
    if len(learned) and learned.control.notna().any():
        found.append(learning_answer(learned))
    if study.models:
        found.append(study.judgement.outcome)
    limits = " ".join(_limits(study))
    return [*found, limits] if limits else found


def _recovered(group: Group) -> Iterator[str]:
    yield f"In {title(group.metric)}, the model {_against('copy', group, group.languages)}."
    # Under the other languages, whoever is told the rule can undo it.
    lossy = [
        name for name in group.languages if not group.evidence.invertible[name] and group.has(name, "ngram")
    ]
    if lossy:
        yield f"Where the rule loses information, the model {_against('ngram', group, lossy)}."
    if len(group.languages) > 1 and any(map(group.beats_copy, group.languages)):
        yield ranking(group)
    if any(one.late_rise(name) > STILL_RISING for one in group.by_metric for name in group.languages):
        yield "Some scores were still rising when training ended."


def _against(reference: str, group: Group, languages: Sequence[str]) -> str:
    leads = {}
    for name in languages:
        scores = (number(group.score(name, setup).value) for setup in (group.setup, reference))
        leads[f"{name} ({' against '.join(scores)})"] = group.lead(name, reference)
    verbs = ("beats", "loses to", "does not clearly differ from")
    return by_sign(leads, *(f"{verb} {reference} for" for verb in verbs))


def ranking(group: Group) -> str:
    """To be easiest or hardest, a language needs paired intervals clear of zero, in every score."""
    order, scored = sorted(group.languages, key=lambda name: -group.score(name).value), group.by_metric
    first, last, pairs = order[0], order[-1], list(permutations(order, 2))

    def leads(higher: str, lower: str, comparisons: int = 1) -> list[bool]:
        return [interval(one.score(higher) - one.score(lower), comparisons).low > 0 for one in scored]

    is_easiest = all(all(leads(first, other)) for other in order[1:])
    is_hardest = all(all(leads(other, last)) for other in order[:-1])
    if is_easiest and is_hardest:
        return f"The easiest to recover is {first}, and the hardest is {last}."
    if is_easiest:
        return f"The easiest to recover is {first}. No language is clearly the hardest by every score."
    if is_hardest:
        return f"The hardest to recover is {last}. No language is clearly the easiest by every score."
    if any(any(leads(*pair, len(pairs) // 2)) for pair in pairs):
        return "The languages differ, but none is clearly the easiest or the hardest by every score."
    return "The languages come back alike: no difference between them is clear."


def _limits(study: Analysis) -> Iterator[str]:
    # Runs that failed or are still to come may leave fewer seeds than were asked for.
    runs = study.models or [run for run in study.runs if run.is_trained]
    seeds = Counter(run.cell for run in runs).values()
    if 1 in seeds:
        yield "With one seed, intervals cover the choice of lines and not the luck of training."
    if 2 in seeds:
        yield "With two seeds, an interval is very wide if they disagree, so a large gap may not be clear."
    recipe = study.config.pretrain
    if recipe and recipe.layers * recipe.width**2 < Pretraining.layers * Pretraining.width**2:
        yield (
            f"These are small models: {counted(recipe.layers, 'layer')} of width {recipe.width}, where the "
            f"recovery paper's have {Pretraining.layers} of width {Pretraining.width}."
        )


def _sentences(study: Analysis) -> Iterator[Markup]:
    """A language that lacks the line before it, as in another corpus, starts with an original of its own."""
    cells: dict[str, Cell] = {}
    for cell in study.datasets if study.config.pretrain_only else cells_of(study.models):
        cells.setdefault(cell.language, cell)
    text = None
    for language in sorted(cells, key=study.config.languages.index):
        pairs = _test_pairs(cells[language])
        pair = min(pairs, key=lambda one: (one.text != text, abs(word_count(one.text) - EXAMPLE_WORDS)))
        if pair.text != text:
            text = pair.text
            yield SENTENCE.format("the original", text, "")
        rule, perturbed = study.languages[language], pair.perturbed.strip()
        for marker in rule.markers:  # Many fonts lack the squared letters.
            perturbed = perturbed.replace(marker, f"[{normalize('NFKC', marker)}]")
        yield SENTENCE.format(language, perturbed, rule.description)


def _test_pairs(cell: Cell) -> list[Pair]:
    if not cell.fine_tunes:
        return load_pairs(cell.dataset).pairs("test")
    return [line.pair for line in read_predictions(predictions_path(cell.references, 0, "test", "copy"))]
