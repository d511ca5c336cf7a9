"""How much a language damages its lines, by metrics that need no training; and languages side by side."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.lang import find_lang
from recovery_hf.core.line_trees import parsed_trees
from recovery_hf.core.loading import locate
from recovery_hf.core.sentences import Sentence, has_tree
from recovery_hf.core.survival import MODULE, Positions, survival
from recovery_hf.core.tokens import Tokenizer
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.corpora.passage import Passage
from recovery_hf.corpora.selection import read_passages
from recovery_hf.languages.base import Language, LanguageInfo, Line, Rejected
from recovery_hf.languages.registry import as_language
from recovery_hf.languages.shuffle import NoShuffle
from recovery_hf.languages.trees import TreeLanguage
from recovery_hf.pairs.options import Units
from recovery_hf.pairs.pair import Pair, checked_pairs, perturbed_units, source_units
from recovery_hf.pairs.perturb import is_hop, perturb_passages, why_unchanged
from recovery_hf.pairs.tokenizing import choose_units, say_chosen, tokenizer_for
from recovery_hf.scoring.arcs import have_trees, pair_positions, pair_trees, settled_for
from recovery_hf.scoring.catalogue import CATALOGUE, measuring
from recovery_hf.scoring.config import ScoreConfig, settle
from recovery_hf.scoring.entropy import local_entropies
from recovery_hf.scoring.modules import load_metric
from recovery_hf.scoring.scores import Score, module_options, score_of

log = logging.getLogger(__name__)

_NATURAL = {"exact_input_adl": "adl", "exact_pooled_input_adl": "pooled_adl"}


def damage(
    pairs: Sequence[Pair], language: LanguageInfo | Language | str, config: ScoreConfig | None = None
) -> list[Score]:
    """The keys of `arc_survival` as `exact_KEY`, `input_perplexity` and `local_entropy_mM`.

    The convention `paper` adds `paper_KEY`, except for hop languages. Arcs need trees or a parser, and
    perplexity is given only if `config.metrics` has one, or would have by default.
    """
    pairs = checked_pairs(pairs)
    language = language if isinstance(language, LanguageInfo) else as_language(language).info
    if not pairs:
        raise RecoveryError("pairs is empty: there is nothing to measure.")
    config = settled_for(pairs, config, arcs=True, predictions=False)
    scores = []
    if config.parser or have_trees(pairs):
        scores += _arc_damage(pairs, config, "exact")
        if config.convention == "paper" and not is_hop(language):
            scores += _arc_damage(pairs, config, "paper")
    given = module_options(config)
    given |= {"predictions": [pair.perturbed for pair in pairs], "references": [pair.text for pair in pairs]}
    at_hand = {None: True, "model": config.perplexity_model, "parser": config.parser, "trees": config.parser}
    for key in measuring("damage"):
        metric = CATALOGUE[key]
        if metric.module not in (None, MODULE) and at_hand.get(metric.needs):
            found = load_metric(str(metric.module)).measure(given)
            scores.append(replace(score_of(key.removeprefix("input_"), found, config), metric=key))
    return scores + entropies(pairs, config)


def natural_lengths(pairs: Sequence[Pair], config: ScoreConfig) -> list[Score]:
    """The originals' own ADL, as a mean over lines and pooled, under the names that `damage` gives them."""
    trees, source = pair_trees(pairs, config.parser, config.lang)
    found = survival(trees, [range(len(tree or ())) for tree in trees], source, "exact")
    return [score_of(key, found, config, "exact_") for key in ("input_adl", "pooled_input_adl")]


def entropies(pairs: Sequence[Pair], config: ScoreConfig, *, original: bool = False) -> list[Score]:
    """The m-local entropies of the perturbed lines, or of the `original` ones, over the units that moved."""
    lines = [source_units(pair) if original else perturbed_units(pair) for pair in pairs]
    return local_entropies(lines, [pair.text for pair in pairs], pairs[0].tokenizer.unit, config.resamples)


def _arc_damage(pairs: Sequence[Pair], config: ScoreConfig, convention: str) -> list[Score]:
    """The values of `arc_survival`, with no wait for `evaluate` and torch."""
    trees, source = pair_trees(pairs, config.parser, config.lang, convention)
    positions: list[Positions | None] = [None] * len(pairs)
    for line, (pair, tree) in enumerate(zip(pairs, trees, strict=True)):
        if convention == "paper" or (tree and tree.arcs() and pair.perturbed.strip()):
            positions[line] = pair_positions(pair, tree or Sentence(), convention)
            # Leaving out such lines alone would bias the means towards short lines.
            if positions[line] is None:
                log.info(
                    "Left out: the exact measures of arcs, since these pairs have no `order` to show where "
                    "each word went. The convention `paper` gives the recovery paper's estimate."
                )
                return []
    found = survival(trees, positions, source, convention)
    return [score_of(key, found, config, f"{convention}_") for key in found.columns]


@dataclass(frozen=True)
class DamagedLanguage:
    """`caveats` says which lines were left out or left unchanged."""

    language: str
    unit: str
    n: int
    scores: list[Score]
    caveats: list[str]

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"scores": {score.metric: score.to_dict() for score in self.scores}, "tests": {}}


def compare_languages(
    languages: Sequence[Language], corpus: Corpus, units: Units, seed: int, config: ScoreConfig
) -> list[DamagedLanguage]:
    """The original lines, and then each language. All move one unit, so that their entropies compare."""
    for language in languages:
        if isinstance(language, TreeLanguage):
            language.annotate([])  # Shows what is wrong with a table of weights, before any work.
    if config.perplexity_model:
        locate(config.perplexity_model, weights=False)
    passages = list(read_passages(corpus, treebank_words=True))
    lang = corpus.lang or find_lang(passage.text for passage in passages)
    languages = [language.for_lang(lang) for language in languages]
    chosen, *others = (choose_units(language, lang, units, own_tokenizer=False) for language in languages)
    if any(other != chosen for other in others):
        take_words = all(language.permutes_ids for language in languages)
        chosen = replace(chosen, unit="word" if take_words else "subword")
    say_chosen(lang, units, chosen)
    tokenizer = tokenizer_for(chosen, passages)
    config = settle(config, lang, any(has_tree(passage.words) for passage in passages), predictions=False)
    trees = [language for language in languages if isinstance(language, TreeLanguage)]
    if trees and tokenizer.unit == "word":
        passages = _with_words_of(trees[0], passages)
    rows = [_measured(language, passages, tokenizer, seed, config) for language in [NoShuffle(), *languages]]
    natural = [replace(one, metric=_NATURAL[one.metric]) for one in rows[0].scores if one.metric in _NATURAL]
    return [replace(rows[0], language="original", scores=natural + rows[0].scores), *rows[1:]]


def _with_words_of(language: Language, passages: list[Passage]) -> list[Passage]:
    """A parser cuts words in its own way, as at a contraction, and all rows must move the same ones."""
    lines = language.annotate([Line(passage.text, (), passage.words) for passage in passages])
    return [
        passage._replace(words=line.words) if isinstance(line, Line) else passage
        for passage, line in zip(passages, lines, strict=True)
    ]


def _measured(
    language: Language, lines: list[Passage], tokenizer: Tokenizer, seed: int, config: ScoreConfig
) -> DamagedLanguage:
    pairs, rejected = list[Pair](), Counter[str]()
    for outcome in perturb_passages(language, lines, seed, [0], tokenizer, config.lang):
        if isinstance(outcome, Rejected):
            rejected[outcome.reason] += 1
        else:
            pairs += outcome
    notes = [f"Lines left out of {language.name}: {count:,} ({why})." for why, count in rejected.items()]
    if not pairs:
        raise RecoveryError(f"No line is left to measure. {' '.join(notes)}")
    scores = damage(pairs, language.info, config)
    if config.parser:  # A tree language stores its parses with the pairs. Here it is known whose they are.
        _, version = parsed_trees([], config.parser, config.lang)
        named = f"parser:{version}"
        scores = [replace(one, signature=one.signature.replace("parser:stored", named)) for one in scores]
    treeless = max(score.counts.get("without_tree", 0) for score in scores)
    if treeless:
        notes.append(f"Lines with no gold tree, which count only for the entropies: {treeless:,}.")
    unchanged = why_unchanged(language, pairs)
    if unchanged:
        notes.append(unchanged)
    return DamagedLanguage(language.name, tokenizer.unit, len(pairs), scores, notes)
