"""Arcs restored. The card beside this file has the definition."""

from collections.abc import Sequence
from statistics import fmean

from .batching import like_lengths
from .errors import RecoveryError
from .fetching import fetched_pipeline
from .files import listed

# `evaluate` copies only the helpers that a script names, so those that the helpers need are named too.
# It would take a comment after an import for a URL.
# ruff: noqa: F401
from .given_trees import Trees, given_trees, origin
from .intervals import mean
from .line_cache import cached
from .line_metric import LineMetric
from .measures import Measures
from .pipelines import DEFAULT_PARSER, Parser, load_parser, parser_version
from .restored import restored_arcs
from .sentences import Sentence
from .trees import parse_sentences
from .words import is_unspaced


class ArcsRestored(LineMetric):
    """The share of the reference's arcs that have the same signed length in the prediction."""

    def _measure(
        self,
        predictions: list[str],
        references: list[str],
        *,
        trees: Trees | None = None,
        parser: Parser = DEFAULT_PARSER,
    ) -> Measures:
        """Gives `arcs_restored`, a mean over lines from 0 to 1, and `without_arcs`, which have no value.

        Args:
            predictions, references: One string for each line. The predictions are never parsed.
            trees: For each reference, its `words` and their `heads`, counted from 1 with 0 at a root.
            parser: With no `trees`, the spaCy pipeline that parses the references. Default en_core_web_trf.
        """
        found: Sequence[Sentence | None]
        if trees is None:
            nlp = load_parser(parser)
            found = [
                tree.keeping(lambda word: word.text.strip()) for tree in parse_sentences(references, nlp)
            ]
            source = parser_version(nlp)
        else:
            found = given_trees(trees, references, whole=False)
            source = origin(found)
        lines = zip(found, references, predictions, strict=True)
        arcs = [restored_arcs(tree, reference, line) if tree else [] for tree, reference, line in lines]
        return Measures(
            {"arcs_restored": [fmean(line) if line else None for line in arcs]},
            counts={"without_arcs": arcs.count([])},
            settings={"parser": source},
        )
