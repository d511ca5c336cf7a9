"""The original's arcs one by one: what the perturbation did to each, and whether it came back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import pandas as pd

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.lang import AUTO
from recovery_hf.core.line_trees import parsed_trees
from recovery_hf.core.restored import restored_arcs
from recovery_hf.core.survival import paper_positions
from recovery_hf.decoding.predictions import Prediction, checked_predictions
from recovery_hf.pairs.pair import Pair, lang_of
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.scoring.trees import as_written, have_trees, pair_ranks, pair_trees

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


def pair_arcs(pair: Pair, parser: str | ScoreConfig | None) -> PairArcs:
    """What it takes to draw one pair's arcs over the original and over the perturbed line."""
    if pair.order is None:
        raise RecoveryError("Drawing arcs over a perturbed line needs its `order`; imported pairs have none.")
    [tree], _ = pair_trees([pair], _as_config(parser))
    assert tree is not None
    arcs = [Arc(word, head, tree[word].relation) for word, head in tree.arcs()]
    return PairArcs([word.text for word in tree], arcs, cast(list[int], pair_ranks(pair, tree)))


def arc_table(predictions: Sequence[Prediction], parser: str | ScoreConfig | None = AUTO) -> pd.DataFrame:
    """A row for each arc of each original. `line` indexes `predictions`. `parser` may be a whole config.

    An arc is `recovered` if the prediction's parse has its triple; or, where the pairs have their own trees,
    if it is restored. `length_after` and `direction_kept` are missing where they cannot be known.
    """
    predictions, config = checked_predictions(predictions), _as_config(parser)
    pairs, written = [line.pair for line in predictions], [as_written(line) for line in predictions]
    trees, _ = pair_trees(pairs, config, config.convention)
    parses = None
    if not have_trees(pairs):
        parses, _ = parsed_trees(written, config.parser, config.lang or lang_of(pairs), config.convention)
    rows = []
    for line, (pair, tree) in enumerate(zip(pairs, trees, strict=True)):
        if not tree:
            continue
        if parses is None:
            came_back = restored_arcs(tree, pair.text, written[line])
        else:
            triples = set(parses[line].triples())
            came_back = [triple in triples for triple in tree.triples()]
        convention = config.convention if pair.order is None else "exact"
        positions = pair_ranks(pair, tree) if convention == "exact" else paper_positions(tree, pair.perturbed)
        for (word, head), recovered in zip(tree.arcs(), came_back, strict=True):
            row: dict[str, object] = {"line": line, "recovered": recovered, "convention": convention}
            row |= {"dependent": tree[word].text, "relation": tree[word].relation, "head": tree[head].text}
            row["length_before"] = abs(word - head)
            start, end = (positions[word], positions[head]) if positions else (None, None)
            if start is not None and end is not None:
                row |= {"length_after": abs(start - end), "direction_kept": (start < end) == (word < head)}
            rows.append(row)
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)


def _as_config(parser: str | ScoreConfig | None) -> ScoreConfig:
    return parser if isinstance(parser, ScoreConfig) else ScoreConfig(parser=parser)
