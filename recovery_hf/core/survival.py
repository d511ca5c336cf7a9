"""What a perturbation does to the arcs of the originals' trees, given where each word now stands."""

from collections.abc import Sequence
from statistics import fmean

from .intervals import ratio
from .measures import Measures
from .sentences import Sentence

Positions = Sequence[int | None]

_BOTH_CONVENTIONS = ("input_adl", "surviving_arcs", "arcs_seen")
KEYS = {
    "paper": _BOTH_CONVENTIONS,
    "exact": (*_BOTH_CONVENTIONS, "direction_kept", "length_kept", "both_kept"),
}


def survival(
    trees: Sequence[Sentence | None], positions: Sequence[Positions], parser: str, convention: str
) -> Measures:
    """`parser` says where the trees came from. A line with no tree has no values."""
    rows = [
        {} if tree is None else _project(tree, places) for tree, places in zip(trees, positions, strict=True)
    ]
    totals = [(row["total"], row["arcs"]) if row.get("arcs") else None for row in rows]
    counts = {"without_arcs": sum(tree is not None and not tree.arcs() for tree in trees)}
    return Measures(
        {key: [row.get(key) for row in rows] for key in KEYS[convention]},
        {"pooled_input_adl": (totals, ratio)} if convention == "exact" else {},
        counts | ({"without_tree": trees.count(None)} if None in trees else {}),
        {"parser": parser, "convention": convention},
    )


def _project(tree: Sentence, positions: Positions) -> dict[str, float]:
    arcs = tree.arcs()
    if not arcs:
        return {"input_adl": 0.0, "surviving_arcs": 0.0}
    lengths, same_direction, same_length = [], set(), set()
    for word, head in arcs:
        start, end = positions[word], positions[head]
        if start is None or end is None:
            continue
        lengths.append(abs(start - end))
        if (start < end) == (word < head):
            same_direction.add(word)
        if lengths[-1] == abs(word - head):
            same_length.add(word)
    recall = len(set(map(tree.triple, same_direction))) / len(set(tree.triples()))
    return {
        "input_adl": fmean(lengths) if lengths else 0.0,
        "surviving_arcs": 2 * recall / (1 + recall),
        "arcs_seen": len(lengths) / len(arcs),
        "direction_kept": len(same_direction) / len(arcs),
        "length_kept": len(same_length) / len(arcs),
        "both_kept": len(same_direction & same_length) / len(arcs),
        "total": sum(lengths),
        "arcs": len(lengths),
    }
