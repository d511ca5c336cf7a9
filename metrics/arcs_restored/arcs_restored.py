"""Arcs restored. The card beside this file has the definition."""

# `evaluate` copies only the helpers that a script names, so those that the helpers need are named too.
# It would take a comment after an import for a URL.
# ruff: noqa: F401

from collections.abc import Sequence
from statistics import fmean

from .batching import like_lengths
from .errors import RecoveryError
from .files import listed
from .intervals import Measures
from .lang import AUTO
from .line_cache import not_stored
from .line_measure import LineMeasure
from .line_metric import LineMetric
from .line_trees import Trees, given_trees, origin, parsed_trees
from .pipelines import NotFetched, Parser
from .restored import restored_arcs
from .sentences import Sentence
from .trees import parse_sentences
from .words import visible


class ArcsRestored(LineMetric):
    """The share of the reference's arcs that have the same signed length in the prediction."""

    version = "2.0"

    def _measure(
        self,
        predictions: list[str],
        references: list[str],
        *,
        trees: Trees | None = None,
        parser: Parser = AUTO,
        lang: str | None = None,
    ) -> Measures:
        """Gives `arcs_restored`, a mean over lines from 0 to 1, and `without_arcs`, which have no value.

        Args:
            predictions, references: One string for each line. The predictions are never parsed.
            trees: For each reference, its `words` and their `heads`, counted from 1 with 0 at a root.
            parser: With no `trees`, the spaCy pipeline for the references. Default: the natural language's.
            lang: The natural language, such as `de`. Default: found from the references.
        """
        found: Sequence[Sentence | None]
        if trees is None:
            parses, source = parsed_trees(references, parser, lang)
            found = [tree.keeping(lambda word: word.text.strip()) for tree in parses]
        else:
            found = given_trees(trees, whole=False)
            source = origin(found)
        lines = zip(found, references, predictions, strict=True)
        arcs = [restored_arcs(tree, reference, line) if tree else [] for tree, reference, line in lines]
        return Measures(
            {"arcs_restored": [fmean(line) if line else None for line in arcs]},
            counts={"without_arcs": arcs.count([])},
            settings={"parser": source},
        )
