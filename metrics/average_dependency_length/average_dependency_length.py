"""Average dependency length. The card beside this file has the definition."""

from statistics import fmean

from .batching import like_lengths
from .errors import RecoveryError
from .fetching import fetched_pipeline
from .files import listed
from .intervals import mean
from .line_cache import cached

# `evaluate` copies only the helpers that a script names, so those that the helpers need are named too.
# It would take a comment after an import for a URL.
# ruff: noqa: F401
from .line_metric import LineMetric
from .measures import Measures
from .pipelines import DEFAULT_PARSER, Parser, load_parser, parser_version
from .sentences import Word
from .trees import parse_sentences


class AverageDependencyLength(LineMetric):
    """The mean distance, in spaCy tokens, from a dependent to its head."""

    inputs = ("predictions",)

    def _measure(self, predictions: list[str], *, parser: Parser = DEFAULT_PARSER) -> Measures:
        """Gives `adl`, a mean over lines, and `without_arcs`, the number of lines with no arc, which score 0.

        Args:
            predictions: One string for each line.
            parser: A spaCy pipeline, its name or its folder. Default en_core_web_trf.
        """
        nlp = load_parser(parser)
        lengths = [
            [abs(word - head) for word, head in tree.arcs()] for tree in parse_sentences(predictions, nlp)
        ]
        return Measures(
            {"adl": [fmean(line) if line else 0.0 for line in lengths]},
            counts={"without_arcs": lengths.count([])},
            settings={"parser": parser_version(nlp)},
        )
