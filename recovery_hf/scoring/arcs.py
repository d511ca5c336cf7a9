"""The original's arcs one by one: what the perturbation did to each, and whether it came back."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from recovery_hf.core.alignment import paper_positions
from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.pipelines import Parser
from recovery_hf.core.restored import restored_arcs
from recovery_hf.core.sentences import Sentence
from recovery_hf.core.trees import parse_sentences
from recovery_hf.decoding.predictions import Prediction, checked_predictions
from recovery_hf.pairs.pair import Pair
from recovery_hf.scoring.scores import as_written
from recovery_hf.scoring.trees import have_trees, pair_ranks, pair_trees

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


def pair_arcs(pair: Pair, parser: Parser | None) -> PairArcs:
    """What it takes to draw one pair's arcs over the original and over the perturbed line."""
    if pair.order is None:
        raise RecoveryError("Drawing arcs over a perturbed line needs its `order`; imported pairs have none.")
    [tree], _ = pair_trees([pair], parser)
    assert tree is not None
    arcs = [Arc(word, head, tree[word].relation) for word, head in tree.arcs()]
    return PairArcs([word.text for word in tree], arcs, pair_ranks(pair, tree))


def arc_table(predictions: Sequence[Prediction], parser: Parser | None) -> pd.DataFrame:
    """A row for each arc of each original. `line` indexes `predictions`.

    An arc is `recovered` if the prediction's parse has its triple; or, where the pairs have their own trees,
    if it is restored. A pair with no `order` is aligned by the `paper` convention; `length_after` and
    `direction_kept` are missing for the arcs that it does not see.
    """
    predictions = checked_predictions(predictions)
    pairs = [p.pair for p in predictions]
    trees, _ = pair_trees(pairs, parser)
    written = list(map(as_written, predictions))
    parses = parse_sentences(written, parser) if parser and not have_trees(pairs) else None
    rows = []
    for line, (prediction, tree) in enumerate(zip(predictions, trees, strict=True)):
        if tree is None:
            continue
        if parses is None:
            came_back = restored_arcs(tree, prediction.pair.text, as_written(prediction))
        else:
            came_back = list(map(set(parses[line].triples()).__contains__, tree.triples()))
        convention, positions = _align(tree, prediction.pair)
        for (word, head), recovered in zip(tree.arcs(), came_back, strict=True):
            start, end = positions[word], positions[head]
            after = (
                (None, None)
                if start is None or end is None
                else (abs(start - end), (start < end) == (word < head))
            )
            before = tree[word].text, tree[word].relation, tree[head].text, abs(word - head)
            rows.append((line, *before, *after, recovered, convention))
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)


def _align(tree: Sentence, pair: Pair) -> tuple[str, Sequence[int | None]]:
    if pair.order is None:
        return "paper", paper_positions(tree, pair.perturbed)
    return "exact", pair_ranks(pair, tree)
