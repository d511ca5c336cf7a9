"""Where each word of the original stands in the perturbed line, and what that does to its arcs."""

import re
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Sequence
from numbers import Integral
from statistics import fmean

from .errors import RecoveryError
from .intervals import Measures, ratio
from .restored import word_places
from .sentences import Sentence
from .tokens import Tokenizer
from .units import Span, units_of
from .words import visible

MODULE, VERSION = "arc_survival", "2.0"
# The units that a rule moved: the characters that each covers, and its number of ids.
Layout = Sequence[tuple[Span, int]]
Positions = Sequence[int | None]

_PAPER_KEYS = ("input_adl", "surviving_arcs", "arcs_seen")
_KEYS = {"paper": _PAPER_KEYS, "exact": (*_PAPER_KEYS, "direction_kept", "length_kept", "both_kept")}
# The paper's code takes these words for its markers, though it writes the markers as 🅁, 🅂 and 🄿.
_NEVER_MATCHED = ("R", "S", "P")


def paper_positions(words: Sentence, perturbed: str) -> list[int | None]:
    """Each word takes the first unused whitespace word with exactly its text; None where there is none."""
    unused: defaultdict[str, deque[int]] = defaultdict(deque)
    for position, word in enumerate(perturbed.split()):
        if word not in _NEVER_MATCHED:
            unused[word].append(position)
    return [unused[word.text].popleft() if unused[word.text] else None for word in words]


def ranks_from_text(text: str, words: Sentence, perturbed: str) -> Positions | None:
    """Each word's rank, if the text alone settles it: nothing moved, or the words are whole and distinct."""
    line = re.sub(" ?([🅁🅂🄿])", lambda marker: marker[0] if marker[1] in text else "", perturbed)
    texts = [visible(word.text) for word in words]
    letters, *spellings = ("".join(visible(side).split()) for side in (line, text, " ".join(texts)))
    if letters in spellings:
        return range(len(words))
    if len(set(texts)) < len(texts) or sorted(letters) not in map(sorted, spellings):
        return None
    places = word_places(texts, text, line)
    return None if None in places else places


def layout(text: str, tokenizer: Tokenizer, own_words: Sentence | None = None) -> Layout:
    if tokenizer.moves_tokens:
        return [(span, 1) for span in tokenizer.spans(text)]
    units = units_of(text, tokenizer.unit, own_words)
    pieces = tokenizer.encode_units([unit for unit, _ in units])
    return [(span, len(ids)) for (_, span), ids in zip(units, pieces, strict=True)]


def exact_ranks(text: str, words: Sentence, order: Sequence[int], units: Layout) -> list[int]:
    """Each word's rank among the words, by the new position of its first unit. `order` indexes ids."""
    unit_of = [unit for unit, (_, ids) in enumerate(units) for _ in range(ids)]
    if not all(isinstance(source, int | Integral) and -1 <= int(source) < len(unit_of) for source in order):
        raise RecoveryError(
            f"An order does not fit its line, {text!r:.60}, which has {len(unit_of)} tokens: "
            f"it may hold only whole numbers from -1 to {len(unit_of) - 1}."
        )
    first_position = {unit_of[source]: at for at, source in reversed(list(enumerate(order))) if source >= 0}
    # A language that rewrites a word points only to its first token. The others go where that one went.
    positions: list[int] = []
    for unit in range(len(units)):
        positions.append(first_position.get(unit, positions[-1] if positions else -1))
    if [span for span, _ in units] == [word.span for word in words]:
        anchors = positions  # The words themselves moved, even those that share a token, as in `du`.
    else:
        # A tokenizer may erase a line's last characters.
        ends, positions = [end for (_, end), _ in units], positions + (positions[-1:] or [0])
        anchors = [positions[bisect_right(ends, word.span[0])] for word in words]
    ranks = [0] * len(anchors)
    for rank, word in enumerate(sorted(range(len(anchors)), key=anchors.__getitem__)):
        ranks[word] = rank
    return ranks


def survival(
    trees: Sequence[Sentence | None], positions: Sequence[Positions | None], parser: str, convention: str
) -> Measures:
    """`parser` says where the trees came from. A line with no tree, or no positions, has no values."""
    rows = [
        {} if tree is None or places is None else _project(tree, places, convention)
        for tree, places in zip(trees, positions, strict=True)
    ]
    totals = [(row["total"], row["arcs"]) if row.get("arcs") else None for row in rows]
    counts = {"without_arcs": sum(tree is not None and not tree.arcs() for tree in trees)}
    if None in trees:
        counts["without_tree"] = trees.count(None)
    means = {key: [row.get(key) for row in rows] for key in _KEYS[convention]}
    pooled = {"pooled_input_adl": (totals, ratio)} if convention == "exact" else {}
    return Measures(means, pooled, counts, {MODULE: VERSION, "parser": parser, "convention": convention})


def _project(tree: Sentence, positions: Positions, convention: str) -> dict[str, float]:
    arcs = tree.arcs()
    if not arcs:
        return {"input_adl": 0.0, "surviving_arcs": 0.0} if convention == "paper" else {}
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
    surviving = len(same_direction) / len(arcs)
    if convention == "paper":
        triples = {word: triple for (word, _), triple in zip(arcs, tree.triples(), strict=True)}
        recall = len({triples[word] for word in same_direction}) / len(set(triples.values()))
        surviving = 2 * recall / (1 + recall)
    return {
        "input_adl": fmean(lengths) if lengths else 0.0,
        "surviving_arcs": surviving,
        "arcs_seen": len(lengths) / len(arcs),
        "direction_kept": len(same_direction) / len(arcs),
        "length_kept": len(same_length) / len(arcs),
        "both_kept": len(same_direction & same_length) / len(arcs),
        "total": sum(lengths),
        "arcs": len(lengths),
    }
