"""The original's arcs one by one: what the perturbation did to each, and whether it came back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from recovery_hf.core.errors import RecoveryError, check_kind
from recovery_hf.core.lang import AUTO
from recovery_hf.core.line_trees import origin, parsed_trees
from recovery_hf.core.restored import restored_arcs
from recovery_hf.core.sentences import Sentence
from recovery_hf.core.survival import Layout, Positions, exact_ranks, layout, paper_positions, ranks_from_text
from recovery_hf.core.units import Span, units_of
from recovery_hf.core.words import visible
from recovery_hf.decoding.predictions import Prediction, checked_predictions
from recovery_hf.pairs.pair import Pair, lang_of, source_units
from recovery_hf.scoring.config import Convention, ScoreConfig, settle

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = {
    "line": "int64",
    "dependent": "str",
    "relation": "str",
    "head": "str",
    "length_before": "int64",
    "length_after": "Int64",
    "direction_kept": "boolean",
    "recovered": "bool",
    "convention": "str",
}


@dataclass(frozen=True)
class Arc:
    """`dependent` and `head` index the original's words."""

    dependent: int
    head: int
    relation: str


@dataclass(frozen=True)
class PairArcs:
    """The original's parse. In the perturbed line, `words[i]` is word number `ranks[i]`."""

    words: list[str]
    arcs: list[Arc]
    ranks: list[int]


def pair_arcs(pair: Pair, parser: str | None) -> PairArcs:
    """What it takes to draw one pair's arcs over the original and over the perturbed line."""
    if pair.order is None:
        raise RecoveryError("Drawing arcs over a perturbed line needs its `order`; imported pairs have none.")
    [tree], _ = pair_trees([pair], parser)
    assert tree is not None
    arcs = [Arc(word, head, tree[word].relation) for word, head in tree.arcs()]
    return PairArcs(
        [word.text for word in tree], arcs, exact_ranks(pair.text, tree, pair.order, _layout(pair))
    )


def arc_table(
    predictions: Sequence[Prediction],
    parser: str | None = AUTO,
    *,
    lang: str | None = None,
    convention: Convention = "exact",
) -> "pd.DataFrame":
    """A row for each arc of each original. `line` indexes `predictions`. The options are `ScoreConfig`'s.

    An arc is `recovered` if the prediction's parse has its triple; or, where the pairs have their own trees,
    if it is restored. `length_after` and `direction_kept` are missing where they cannot be known.
    """
    import pandas as pd  # `score` is quicker without it.

    predictions, config = checked_predictions(predictions), ScoreConfig(lang=lang, convention=convention)
    pairs, written = [line.pair for line in predictions], [as_written(line) for line in predictions]
    trees, _ = pair_trees(pairs, parser, config.lang, convention)
    parses = None
    if not have_trees(pairs):
        parses, _ = parsed_trees(written, parser, config.lang or lang_of(pairs), convention)
    rows = []
    for line, (pair, tree) in enumerate(zip(pairs, trees, strict=True)):
        if not tree:
            continue
        if parses is None:
            came_back = restored_arcs(tree, pair.text, written[line])
        else:
            triples = set(parses[line].triples())
            came_back = [triple in triples for triple in tree.triples()]
        used = convention if pair.order is None else "exact"
        positions = pair_positions(pair, tree, used) or [None] * len(tree)
        for (word, head), recovered in zip(tree.arcs(), came_back, strict=True):
            start, end, length, kept = positions[word], positions[head], None, None
            if start is not None and end is not None:
                length, kept = abs(start - end), (start < end) == (word < head)
            arc = tree[word].text, tree[word].relation, tree[head].text
            rows.append((line, *arc, abs(word - head), length, kept, recovered, used))
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)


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
    pairs: Sequence[Pair], parser: str | None, lang: str | None = None, convention: str = "exact"
) -> tuple[Sequence[Sentence | None], str]:
    """The trees, and their source for a signature. Pairs with trees of their own never load the parser."""
    if have_trees(pairs):
        trees = [pair.words for pair in pairs]
        return trees, origin(trees)
    if parser is None:
        raise RecoveryError("These pairs have no trees of their own, so their arcs need a parser.")
    return parsed_trees([pair.text for pair in pairs], parser, lang or lang_of(pairs), convention)


def as_written(prediction: Prediction) -> str:
    """The pair's answer stands for the line itself, however its units are spaced."""
    pair = prediction.pair
    return pair.text if visible(prediction.prediction) == visible(pair.answer) else prediction.prediction


def pair_positions(pair: Pair, tree: Sentence, convention: str) -> Positions | None:
    """Each word's place in the perturbed line. None if neither an `order` nor the text settles that."""
    if convention == "paper":
        return paper_positions(tree, pair.perturbed)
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
