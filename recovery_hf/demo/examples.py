"""Sentences of the kind that a model knows, chosen so that they neither flatter it nor shame it."""

from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

from rapidfuzz.distance import Indel

from recovery_hf.core.tokens import GPT2
from recovery_hf.corpora.grammar import sentences
from recovery_hf.decoding.config import DECODERS
from recovery_hf.decoding.copy import copy_text
from recovery_hf.decoding.predictions import Prediction, predictions_path
from recovery_hf.demo.visitors import MAX_CHARACTERS, MAX_TOKENS
from recovery_hf.languages.examples import EXAMPLE
from recovery_hf.scoring.files import read_predictions
from recovery_hf.scoring.scores import reference_of

_EXAMPLE_WORDS = 9
# Of the test lines from worst recovered to best. The middle one opens the tab.
_QUANTILES = (0.5, 0.1, 0.3, 0.7, 0.9)


class Examples(NamedTuple):
    """`record` says how the model did on the test lines that they were taken from."""

    lines: list[str]
    record: str = ""


def examples_of(folder: Path, step: int, synthetic: bool) -> Examples:
    """From the model's stored test predictions. One on the Hub may have none."""
    for decoder in DECODERS:
        if (file := predictions_path(folder, step, "test", decoder)).is_file():
            tested = read_predictions(file)
            exact = fmean(line.prediction == reference_of(line) for line in tested)
            record = (
                f"It got {exact:.0%} of {len(tested):,} test lines exactly right, with the {decoder} decoder."
            )
            return Examples(_spread(tested) or stock_sentences(synthetic), record)
    return Examples(stock_sentences(synthetic))


def stock_sentences(synthetic: bool) -> list[str]:
    """Chosen by length alone."""
    if not synthetic:
        return [EXAMPLE]
    by_length = sorted(sentences(50, seed=1), key=lambda line: abs(len(line.split()) - _EXAMPLE_WORDS))
    return by_length[: len(_QUANTILES)]


def _spread(tested: list[Prediction]) -> list[str]:
    """Of the lines that the rule changed, and that the demo takes. Among equals, the most usual length."""
    fitting = [
        line
        for line in tested
        if len(line.pair.text) <= MAX_CHARACTERS and len(GPT2.encode(line.pair.text)) <= MAX_TOKENS
    ]
    if not (lines := [line for line in fitting if copy_text(line.pair) != line.pair.answer] or fitting):
        return []
    usual = median(len(line.pair.ids) for line in lines)
    lines.sort(key=lambda line: abs(len(line.pair.ids) - usual))
    likeness = {
        line.pair.text: Indel.normalized_similarity(line.prediction, line.pair.answer) for line in lines
    }
    ranked, chosen = sorted(likeness.values()), []
    for quantile in _QUANTILES[: len(likeness)]:
        target = ranked[int(quantile * len(ranked))]
        chosen.append(min(likeness, key=lambda text: abs(likeness[text] - target)))
        del likeness[chosen[-1]]
    return chosen
