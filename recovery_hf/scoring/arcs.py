"""The original's arcs one by one: what the perturbation did to each, and whether it came back."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from recovery_hf.decoding.predictions import Prediction
from recovery_hf.errors import RecoveryError
from recovery_hf.pairs.pair import Pair
from recovery_hf.standalone.alignment import exact_ranks, paper_positions
from recovery_hf.standalone.pipelines import Parser
from recovery_hf.standalone.sentences import Sentence
from recovery_hf.standalone.trees import parse_sentences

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


def pair_arcs(pair: Pair, parser: Parser) -> PairArcs:
    """What it takes to draw one pair's arcs over the original and over the perturbed line."""
    if pair.order is None:
        raise RecoveryError("Drawing arcs over a perturbed line needs its `order`; imported pairs have none.")
    [tree] = parse_sentences([pair.text], parser)
    arcs = [Arc(word, head, tree[word].relation) for word, head in tree.arcs()]
    return PairArcs(
        [word.text for word in tree], arcs, exact_ranks(pair.text, tree, pair.order, pair.tokenizer)
    )


def arc_table(predictions: Sequence[Prediction], parser: Parser) -> pd.DataFrame:
    """A row for each arc of each original. `line` indexes `predictions`.

    An arc is `recovered` if the prediction's parse has its triple. A pair with no `order` is aligned by the
    `paper` convention; `length_after` and `direction_kept` are missing for the arcs that it does not see.
    """
    trees = parse_sentences([p.pair.text for p in predictions] + [p.prediction for p in predictions], parser)
    rows = []
    for line, prediction in enumerate(predictions):
        tree, recovered = trees[line], set(trees[len(predictions) + line].triples())
        convention, positions = _align(tree, prediction.pair)
        for word, head in tree.arcs():
            start, end = positions[word], positions[head]
            after = (
                (None, None)
                if start is None or end is None
                else (abs(start - end), (start < end) == (word < head))
            )
            before = tree[word].text, tree[word].relation, tree[head].text, abs(word - head)
            rows.append((line, *before, *after, tree.triple(word) in recovered, convention))
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)


def _align(tree: Sentence, pair: Pair) -> tuple[str, Sequence[int | None]]:
    if pair.order is None:
        return "paper", paper_positions(tree, pair.perturbed)
    return "exact", exact_ranks(pair.text, tree, pair.order, pair.tokenizer)
