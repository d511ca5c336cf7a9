"""Dependency triple F1. The card beside this file has the definition."""

# `evaluate` copies only the helpers that a script names, so those that the helpers need are named too.
# It would take a comment after an import for a URL.
# ruff: noqa: F401

from collections import Counter

from spacy.lang.lex_attrs import is_punct

from .batching import like_lengths
from .errors import RecoveryError
from .files import listed
from .intervals import Measures
from .lang import AUTO, find_lang
from .line_cache import not_stored
from .line_measure import LineMeasure
from .line_metric import LineMetric
from .line_trees import parsed_trees
from .pipelines import NotFetched, Parser
from .sentences import Sentence, Triple
from .trees import parse_sentences
from .words import visible

_KEYS = ("f1", "precision", "recall")


class DependencyTripleF1(LineMetric):
    """How many of the reference's (dependent, relation, head) triples a prediction's parse has."""

    version = "2.0"

    def _measure(
        self,
        predictions: list[str],
        references: list[str],
        *,
        parser: Parser = AUTO,
        lang: str | None = None,
        convention: str = "exact",
        multiset: bool = False,
        punctuation: bool = True,
    ) -> Measures:
        """Gives `f1`, `precision` and `recall`, each a mean over lines. `without_arcs` counts the references
        with no triple, which have no value.

        Args:
            predictions, references: One string for each line.
            parser: A spaCy pipeline, its name or its folder. Default: that of the natural language.
            lang: The natural language, such as `de`. Default: found from the references.
            multiset: Count a repeated triple each time. Default False.
            punctuation: Keep triples whose dependent is punctuation. Default True.
        """

        def triples(tree: Sentence) -> Counter[Triple]:
            found = [triple for triple in tree.triples() if punctuation or not is_punct(triple[0])]
            return Counter(found if multiset else set(found))

        trees, source = parsed_trees(
            predictions + references, parser, lang or find_lang(references), convention
        )
        predicted = [triples(tree) for tree in trees[: len(predictions)]]
        wanted = [triples(tree) for tree in trees[len(predictions) :]]
        rows = [
            _overlap(found, reference) if reference or convention == "paper" else {}
            for found, reference in zip(predicted, wanted, strict=True)
        ]
        return Measures(
            {key: [row.get(key) for row in rows] for key in _KEYS},
            counts={"without_arcs": sum(not reference for reference in wanted)},
            settings={"parser": source, "multiset": multiset, "punctuation": punctuation},
        )


def _overlap(predicted: Counter[Triple], wanted: Counter[Triple]) -> dict[str, float]:
    shared = (predicted & wanted).total()
    if not shared:
        return dict.fromkeys(_KEYS, 0.0)
    return {
        "f1": 2 * shared / (predicted.total() + wanted.total()),
        "precision": shared / predicted.total(),
        "recall": shared / wanted.total(),
    }
