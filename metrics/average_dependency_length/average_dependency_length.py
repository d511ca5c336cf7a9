"""Average dependency length. The card beside this file has the definition."""

# `evaluate` copies only the helpers that a script names, so those that the helpers need are named too.
# It would take a comment after an import for a URL.
# ruff: noqa: F401

from statistics import fmean

from .batching import like_lengths
from .errors import RecoveryError
from .files import listed
from .intervals import Measures
from .lang import AUTO
from .line_cache import not_stored
from .line_measure import LineMeasure
from .line_metric import LineMetric
from .line_trees import parsed_trees
from .pipelines import NotFetched, Parser
from .sentences import Word
from .trees import parse_sentences
from .words import visible


class AverageDependencyLength(LineMetric):
    """The mean distance, in spaCy tokens, from a dependent to its head."""

    inputs = ("predictions",)
    version = "2.0"

    def _measure(
        self,
        predictions: list[str],
        *,
        parser: Parser = AUTO,
        lang: str | None = None,
        convention: str = "exact",
    ) -> Measures:
        """Gives `adl`, a mean over lines. `without_arcs` counts the lines with no arc, which have no value.

        Args:
            predictions: One string for each line.
            parser: A spaCy pipeline, its name or its folder. Default: that of the natural language.
            lang: The natural language, such as `de`. Default: found from the predictions.
        """
        trees, source = parsed_trees(predictions, parser, lang, convention)
        lengths = [[abs(word - head) for word, head in tree.arcs()] for tree in trees]
        without_arcs = 0.0 if convention == "paper" else None
        return Measures(
            {"adl": [fmean(line) if line else without_arcs for line in lengths]},
            counts={"without_arcs": lengths.count([])},
            settings={"parser": source},
        )
