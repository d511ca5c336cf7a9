"""The trees of some pairs' originals, and where their words stand in the perturbed lines."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from recovery_hf.core.alignment import Layout, exact_ranks, layout
from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.given_trees import origin
from recovery_hf.core.sentences import Sentence
from recovery_hf.core.units import Span, units_of
from recovery_hf.pairs.pair import Pair, source_units

if TYPE_CHECKING:
    from recovery_hf.core.pipelines import Parser


def have_trees(pairs: Sequence[Pair]) -> bool:
    return any(pair.tree and any(pair.tree["heads"]) for pair in pairs)


def pair_trees(pairs: Sequence[Pair], parser: "Parser | None") -> tuple[Sequence[Sentence | None], str]:
    """The trees, and their source for a signature. Pairs with trees of their own never load the parser."""
    if have_trees(pairs):
        trees = [pair.words for pair in pairs]
        return trees, origin(trees)
    if parser is None:
        raise RecoveryError("These pairs have no trees of their own, so their arcs need a parser.")
    from recovery_hf.core.pipelines import load_parser, parser_version
    from recovery_hf.core.trees import parse_sentences

    nlp = load_parser(parser)
    return parse_sentences([pair.text for pair in pairs], nlp), parser_version(nlp)


def pair_ranks(pair: Pair, tree: Sentence) -> list[int]:
    """Each word's rank in the perturbed line, by the pair's `order`."""
    assert pair.order is not None
    return exact_ranks(pair.text, tree, pair.order, _layout(pair))


def _layout(pair: Pair) -> Layout:
    if pair.units is None:
        return layout(pair.text, pair.tokenizer)
    units = source_units(pair)
    spans = [span for _, span in units_of(pair.text, pair.tokenizer.unit, pair.words)]
    if len(spans) != len(units):
        # The words came from a treebank with no heads, which pairs do not store.
        spans = _found(pair.text, [pair.tokenizer.decode(unit) for unit in units])
    return list(zip(spans, map(len, units), strict=True))


def _found(text: str, words: Sequence[str]) -> list[Span]:
    """Where each word comes next. One that the text spells otherwise stays where the last one ended."""
    spans, end = [], 0
    for word in words:
        start = text.find(word, end)
        start, end = (end, end) if start < 0 else (start, start + len(word))
        spans.append((start, end))
    return spans
