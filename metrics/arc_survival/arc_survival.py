"""Input ADL and surviving arcs. The card beside this file has the definition."""

from collections.abc import Sequence, Sized
from statistics import fmean

# `evaluate` copies only the helpers that a script names, so those that the helpers need are named too.
# It would take a comment after an import for a URL.
# ruff: noqa: F401
from .alignment import exact_ranks, paper_positions
from .batching import like_lengths
from .errors import RecoveryError, unknown
from .fetching import fetched_pipeline
from .intervals import estimate
from .line_cache import cached
from .line_metric import LineMetric, Measures, check_aligned
from .listing import listed
from .pipelines import DEFAULT_PARSER, Parser, load_parser, parser_version
from .sentences import Sentence
from .tokens import GPT2
from .trees import parse_sentences

_BOTH_CONVENTIONS = ("input_adl", "surviving_arcs", "arcs_seen")
_KEYS = {
    "paper": _BOTH_CONVENTIONS,
    "exact": (*_BOTH_CONVENTIONS, "direction_kept", "length_kept", "both_kept"),
}
_HOP_MARKERS = "🅂🄿"


class ArcSurvival(LineMetric):
    """What a perturbation does to the arcs of the original's parse. The perturbed line is never parsed."""

    def _measure(
        self,
        predictions: list[str],
        references: list[str],
        *,
        parser: Parser = DEFAULT_PARSER,
        convention: str = "paper",
        order: Sequence[Sequence[int]] | None = None,
    ) -> Measures:
        """Gives `input_adl`, `surviving_arcs` and `arcs_seen`; under `exact` also `direction_kept`,
        `length_kept` and `both_kept`. Each is a mean over lines. `without_arcs` counts lines with no arc.

        Args:
            predictions: The perturbed lines.
            references: The original lines.
            parser: A spaCy pipeline, its name or its folder. Default en_core_web_trf.
            convention: `paper` (the default) matches words by their text; `exact` follows `order`.
            order: For each line, the index among the original's GPT-2 ids of each perturbed token, or -1.
        """
        if convention not in _KEYS:
            raise unknown("convention", str(convention), _KEYS)
        if convention == "paper":
            _refuse_hop(predictions, references)
        else:
            order = _checked_order(order, predictions)
        nlp = load_parser(parser)
        trees = parse_sentences(references, nlp)
        rows = []
        for index, (tree, line) in enumerate(zip(trees, predictions, strict=True)):
            if order is not None and convention == "exact" and line.strip():
                rows.append(_project(tree, exact_ranks(references[index], tree, order[index], GPT2)))
            else:
                rows.append(_project(tree, paper_positions(tree, line)))
        return Measures(
            {key: [row.get(key) for row in rows] for key in _KEYS[convention]},
            counts={"without_arcs": sum(not tree.arcs() for tree in trees)},
            settings={"parser": parser_version(nlp), "convention": convention},
        )


def _project(tree: Sentence, positions: Sequence[int | None]) -> dict[str, float]:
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
    }


def _refuse_hop(perturbed: list[str], originals: list[str]) -> None:
    for index, (line, original) in enumerate(zip(perturbed, originals, strict=True)):
        if any(line.count(marker) > original.count(marker) for marker in _HOP_MARKERS):
            raise RecoveryError(
                f"predictions[{index}] has a hop marker. The paper convention matches words by their text, "
                "so it is not defined for hop languages. Use convention='exact' with order=."
            )


def _checked_order(order: Sequence[Sequence[int]] | None, predictions: list[str]) -> Sequence[Sequence[int]]:
    lines = [] if order is None else list(order)
    if not lines or not all(isinstance(line, Sized) for line in lines):
        raise RecoveryError(
            "convention='exact' needs order=, a list of indices for each line, such as the `order` column "
            "of a pair dataset. Imported pairs have none: use convention='paper' for those."
        )
    check_aligned("order", lines, predictions)
    return lines
