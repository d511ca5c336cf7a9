"""Dependency triple F1. The card beside this file has the definition."""

from collections import Counter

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
from .sentences import Sentence, Triple
from .trees import parse_sentences


class DependencyTripleF1(LineMetric):
    """How many of the reference's (dependent, relation, head) triples a prediction's parse has."""

    def _measure(
        self,
        predictions: list[str],
        references: list[str],
        *,
        parser: Parser = DEFAULT_PARSER,
        multiset: bool = False,
        punctuation: bool = True,
    ) -> Measures:
        """Gives `f1`, `precision` and `recall`, each a mean over lines.

        Args:
            predictions, references: One string for each line.
            parser: A spaCy pipeline, its name or its folder. Default en_core_web_trf.
            multiset: Count a repeated triple each time. Default False.
            punctuation: Keep triples whose dependent is punctuation. Default True.
        """
        nlp = load_parser(parser)

        def triples(tree: Sentence) -> Counter[Triple]:
            kept = [word for word, _ in tree.arcs() if punctuation or not nlp.vocab[tree[word].text].is_punct]
            found = map(tree.triple, kept)
            return Counter(found if multiset else set(found))

        sides = [triples(tree) for tree in parse_sentences(predictions + references, nlp)]
        rows = map(_overlap, sides[: len(predictions)], sides[len(predictions) :])
        return Measures(
            dict(zip(("f1", "precision", "recall"), zip(*rows, strict=True), strict=True)),
            settings={"parser": parser_version(nlp), "multiset": multiset, "punctuation": punctuation},
        )


def _overlap(predicted: Counter[Triple], wanted: Counter[Triple]) -> tuple[float, float, float]:
    shared = (predicted & wanted).total()
    if not shared:
        return 0.0, 0.0, 0.0
    return (
        2 * shared / (predicted.total() + wanted.total()),
        shared / predicted.total(),
        shared / wanted.total(),
    )
