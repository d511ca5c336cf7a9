"""How much a language damages its lines, by rulers that need no training."""

from collections.abc import Sequence
from dataclasses import replace

from recovery_hf.core.alignment import paper_positions
from recovery_hf.core.errors import RecoveryError, check_kind
from recovery_hf.core.sentences import Sentence
from recovery_hf.core.survival import Positions, survival
from recovery_hf.languages.base import Language, LanguageInfo
from recovery_hf.languages.registry import as_language
from recovery_hf.pairs.pair import Pair, checked_pairs, perturbed_units, source_units
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.scoring.entropy import local_entropies
from recovery_hf.scoring.scores import Score, module_scores, scores_in
from recovery_hf.scoring.trees import have_trees, pair_ranks, pair_trees


def damage(
    pairs: Sequence[Pair], language: LanguageInfo | Language | str, config: ScoreConfig | None = None
) -> list[Score]:
    """The keys of `arc_survival` as `paper_KEY` and `exact_KEY`, `input_perplexity` and `local_entropy_mM`.

    `paper_` is left out for hop languages, `exact_` for pairs with no `order`, and perplexity unless
    `config.metrics` asks for one. Pairs with trees need no parser, and by default get no perplexity.
    """
    pairs = checked_pairs(pairs)
    language = language if isinstance(language, LanguageInfo) else as_language(language).info
    if not pairs:
        raise RecoveryError("pairs is empty: there is nothing to measure.")
    config = config or (ScoreConfig(metrics=("arcs_restored",)) if have_trees(pairs) else ScoreConfig())
    check_kind("config", config, ScoreConfig)
    hops = bool(language.markers) and not language.permutes_ids
    conventions = ["paper"] * (not hops) + ["exact"] * all(pair.order is not None for pair in pairs)
    scores = (
        _arc_damage(pairs, conventions, config)
        if conventions and (config.parser or have_trees(pairs))
        else []
    )
    if "naturalness" in config.modules:
        lines = [pair.perturbed for pair in pairs]
        perplexity = module_scores("naturalness", lines, lines, config)["perplexity"]
        scores.append(replace(perplexity, metric="input_perplexity"))
    return scores + entropies(pairs, config)


def natural_lengths(pairs: Sequence[Pair], config: ScoreConfig) -> list[Score]:
    """The originals' own ADL, as a mean over lines and pooled, under the names that `damage` gives them."""
    trees, source = pair_trees(pairs, config.parser)
    found = _scores(pairs, trees, [range(len(tree or ())) for tree in trees], source, "exact", config)
    return [score for score in found if score.metric.endswith("input_adl")]


def entropies(pairs: Sequence[Pair], config: ScoreConfig, *, original: bool = False) -> list[Score]:
    """The m-local entropies of the perturbed lines, or of the `original` ones, over the units that moved."""
    unit = pairs[0].tokenizer.unit
    lines: list[Sequence]
    if pairs[0].units is None:
        lines = [pair.ids if original else pair.perturbed_ids for pair in pairs]
    else:
        lines = list(map(source_units if original else perturbed_units, pairs))
    return local_entropies(lines, [pair.text for pair in pairs], unit, config.resamples)


def _arc_damage(pairs: Sequence[Pair], conventions: Sequence[str], config: ScoreConfig) -> list[Score]:
    trees, source = pair_trees(pairs, config.parser)
    scores = []
    for convention in conventions:
        positions = [_positions(pair, tree, convention) for pair, tree in zip(pairs, trees, strict=True)]
        scores += _scores(pairs, trees, positions, source, convention, config)
    return scores


def _positions(pair: Pair, tree: Sentence | None, convention: str) -> Positions:
    if tree and convention == "exact" and pair.perturbed.strip():
        return pair_ranks(pair, tree)
    return paper_positions(tree or Sentence(), pair.perturbed)


def _scores(
    pairs: Sequence[Pair],
    trees: Sequence[Sentence | None],
    positions: Sequence[Positions],
    source: str,
    convention: str,
    config: ScoreConfig,
) -> list[Score]:
    """As the `arc_survival` module gives them, without the wait for `evaluate` and torch."""
    found = survival(trees, positions, source, convention)
    result = found.result("arc_survival", [pair.perturbed for pair in pairs], config.resamples)
    return [replace(score, metric=f"{convention}_{key}") for key, score in scores_in(result).items()]
