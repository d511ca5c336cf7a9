"""Input ADL and surviving arcs. The card beside this file has the definition."""

from collections.abc import Sequence, Sized

# `evaluate` copies only the helpers that a script names, so those that the helpers need are named too.
# It would take a comment after an import for a URL.
# ruff: noqa: F401
from .alignment import exact_ranks, layout, paper_positions
from .batching import like_lengths
from .errors import RecoveryError, unknown
from .fetching import fetched_pipeline
from .files import listed
from .given_trees import Trees, given_trees, origin
from .intervals import mean
from .line_cache import cached
from .line_metric import LineMetric, check_aligned
from .measures import Measures
from .pipelines import DEFAULT_PARSER, Parser, load_parser, parser_version
from .sentences import Sentence
from .survival import KEYS, Positions, survival
from .tokens import GPT2, tokenizer_of
from .trees import parse_sentences
from .units import units_of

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
        trees: Trees | None = None,
        unit: str = "token",
        tokenizer: str = GPT2.name,
    ) -> Measures:
        """Gives `input_adl`, `surviving_arcs` and `arcs_seen`; under `exact` also `direction_kept`,
        `length_kept` and `both_kept`. Each is a mean over lines; `pooled_input_adl`, under `exact`, is a
        mean over all arcs. `without_arcs` counts lines with no arc.

        Args:
            predictions: The perturbed lines.
            references: The original lines.
            parser: A spaCy pipeline, its name or its folder. Default en_core_web_trf.
            convention: `paper` (the default) matches words by their text; `exact` follows `order`.
            order: For each line, the index among the original's ids of each perturbed id, or -1.
            trees: A dataset's `tree` column. With it, no parser is loaded.
            unit, tokenizer: Those of the pairs that `order` comes from. Default: GPT-2's tokens.
        """
        if convention not in KEYS:
            raise unknown("convention", str(convention), KEYS)
        if convention == "paper":
            _refuse_hop(predictions, references)
        else:
            order = _checked_order(order, predictions)
        moved = tokenizer_of({"tokenizer": tokenizer, "unit": unit})
        found: Sequence[Sentence | None]
        if trees is None:
            nlp = load_parser(parser)
            found, source = parse_sentences(references, nlp), parser_version(nlp)
        else:
            found = given_trees(trees, references, whole=True)
            source = origin(found)
        positions: list[Positions] = []
        for index, (tree, line, text) in enumerate(zip(found, predictions, references, strict=True)):
            if tree and order is not None and convention == "exact" and line.strip():
                units = layout(text, moved, None if trees is None else tree)
                positions.append(exact_ranks(text, tree, order[index], units))
            else:
                positions.append(paper_positions(tree or Sentence(), line))
        return survival(found, positions, source, convention)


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
