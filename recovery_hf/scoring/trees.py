"""The trees of some pairs' originals, and where their words stand in the perturbed lines."""

from collections.abc import Sequence

from recovery_hf.core.errors import RecoveryError, check_kind
from recovery_hf.core.line_trees import origin, parsed_trees
from recovery_hf.core.sentences import Sentence
from recovery_hf.core.survival import Layout, Positions, exact_ranks, layout, ranks_from_text
from recovery_hf.core.units import Span, units_of
from recovery_hf.core.words import visible
from recovery_hf.decoding.predictions import Prediction
from recovery_hf.pairs.pair import Pair, lang_of, source_units
from recovery_hf.scoring.config import ScoreConfig, settle


def have_trees(pairs: Sequence[Pair]) -> bool:
    return any(pair.tree and any(pair.tree["heads"]) for pair in pairs)


def settled_for(
    pairs: Sequence[Pair], config: ScoreConfig | None, *, arcs: bool = False, predictions: bool = True
) -> ScoreConfig:
    """`config`, settled for the pairs' natural language and trees."""
    config = config or ScoreConfig()
    check_kind("config", config, ScoreConfig)
    lang = config.lang or lang_of(pairs)
    return settle(config, lang, have_trees(pairs), arcs=arcs, predictions=predictions)


def pair_trees(
    pairs: Sequence[Pair], config: ScoreConfig, convention: str = "exact"
) -> tuple[Sequence[Sentence | None], str]:
    """The trees, and their source for a signature. Pairs with trees of their own never load the parser."""
    if have_trees(pairs):
        trees = [pair.words for pair in pairs]
        return trees, origin(trees)
    if config.parser is None:
        raise RecoveryError("These pairs have no trees of their own, so their arcs need a parser.")
    texts = [pair.text for pair in pairs]
    return parsed_trees(texts, config.parser, config.lang or lang_of(pairs), convention)


def as_written(prediction: Prediction) -> str:
    """The pair's answer stands for the line itself, however its units are spaced."""
    pair = prediction.pair
    return pair.text if visible(prediction.prediction) == visible(pair.answer) else prediction.prediction


def pair_ranks(pair: Pair, tree: Sentence) -> Positions | None:
    """Each word's rank in the perturbed line. None if neither an `order` nor the text settles that."""
    if pair.order is None:
        return ranks_from_text(pair.text, tree, pair.perturbed)
    return exact_ranks(pair.text, tree, pair.order, _layout(pair))


def _layout(pair: Pair) -> Layout:
    if pair.tokenizer.moves_tokens:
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
