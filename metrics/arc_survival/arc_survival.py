"""Input ADL and surviving arcs. The card beside this file has the definition."""

# `evaluate` copies only the helpers that a script names, so those that the helpers need are named too.
# It would take a comment after an import for a URL.
# ruff: noqa: F401

from collections.abc import Sequence, Sized

from .batching import like_lengths
from .errors import RecoveryError
from .files import listed
from .intervals import Measures
from .lang import AUTO
from .line_cache import not_stored
from .line_measure import LineMeasure
from .line_metric import LineMetric
from .line_trees import Trees, given_trees, origin, parsed_trees
from .pipelines import NotFetched, Parser
from .restored import restored_arcs
from .sentences import Sentence
from .survival import VERSION, Positions, exact_ranks, layout, paper_positions, ranks_from_text, survival
from .tokens import GPT2, tokenizer_of
from .trees import parse_sentences
from .units import is_visible
from .words import visible

_HOP_MARKERS = "🅂🄿"


class ArcSurvival(LineMetric):
    """What a perturbation does to the arcs of the original's parse. The perturbed line is never parsed."""

    version = VERSION
    reads_visible_text = False  # An `order` indexes the ids of the reference as it is.

    def _measure(
        self,
        predictions: list[str],
        references: list[str],
        *,
        parser: Parser = AUTO,
        lang: str | None = None,
        convention: str = "exact",
        order: Sequence[Sequence[int] | None] | None = None,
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
            parser: A spaCy pipeline, its name or its folder. Default: that of the natural language.
            lang: The natural language, such as `de`. Default: found from the references.
            order: For each line, the index among the original's ids of each perturbed id, or -1.
            trees: A dataset's `tree` column. With it, no parser is loaded.
            unit, tokenizer: Those of the pairs that `order` comes from. Default: GPT-2's tokens.
        """
        moved = tokenizer_of({"tokenizer": tokenizer, "unit": unit})
        orders = order or [None] * len(predictions)
        if not all(isinstance(indices, Sized | None) for indices in orders):
            raise RecoveryError("order must have a list of indices for each line, as a pair dataset's has.")
        found: Sequence[Sentence | None]
        if trees is None:
            found, source = parsed_trees(references, parser, lang, convention)
        else:
            found = given_trees(trees, whole=True)
            source = origin(found)
        positions: list[Positions | None] = []
        for tree, line, text, indices in zip(found, predictions, references, orders, strict=True):
            if convention == "paper":
                _refuse_hop(line, text)
                positions.append(paper_positions(tree or Sentence(), line))
            elif not tree or not tree.arcs() or not line.strip():
                positions.append(None)
            elif indices is None:
                positions.append(_ranks_without_order(text, tree, line))
            else:
                own_words = None if trees is None else tree
                positions.append(exact_ranks(text, tree, indices, layout(text, moved, own_words)))
        return survival(found, positions, source, convention)


def _refuse_hop(line: str, text: str) -> None:
    if any(line.count(marker) > text.count(marker) for marker in _HOP_MARKERS):
        raise RecoveryError(
            f"The prediction {line!r:.60} has a hop marker. The paper convention matches words by their "
            "text, so it is not defined for hop languages. Use convention='exact' with order=."
        )


def _ranks_without_order(text: str, tree: Sentence, line: str) -> Positions:
    ranks = ranks_from_text(text, tree, line)
    # Leaving such lines out would bias the mean towards short lines.
    if ranks is None:
        raise RecoveryError(
            f"The prediction {line!r:.60} does not show where each word went: a word is repeated, split or "
            "changed. It needs order=, such as the `order` column of a pair dataset. Imported pairs have "
            "none: convention='paper' gives the recovery paper's estimate for those."
        )
    return ranks
