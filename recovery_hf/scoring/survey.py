"""Languages side by side on one corpus: the damage that each does, beside the original lines."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from tabulate import tabulate

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.loading import locate
from recovery_hf.core.tokens import Tokenizer
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.corpora.passage import Passage
from recovery_hf.corpora.selection import read_passages
from recovery_hf.languages.base import Language, Rejected
from recovery_hf.languages.options import Units
from recovery_hf.languages.shuffle import NoShuffle
from recovery_hf.languages.trees import TreeLanguage
from recovery_hf.pairs.caveats import parser_of
from recovery_hf.pairs.pair import Pair
from recovery_hf.pairs.perturb import perturb_passages
from recovery_hf.pairs.stream import Annotation
from recovery_hf.pairs.tokenizing import choose_tokenizer, choose_unit
from recovery_hf.scoring.catalogue import defined, title
from recovery_hf.scoring.caveats import caveats
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.scoring.damage import damage
from recovery_hf.scoring.entropy import entropy_caveats
from recovery_hf.scoring.scores import Score

_COLUMNS = (
    *("exact_input_adl", "exact_pooled_input_adl", "exact_direction_kept", "exact_length_kept"),
    *("local_entropy_m2", "local_entropy_m4", "input_perplexity"),
)
_NATURAL = {"adl": "exact_input_adl", "pooled_adl": "exact_pooled_input_adl"}
_WIDTH = 100


@dataclass(frozen=True)
class DamagedLanguage:
    language: str
    unit: str
    n: int
    scores: list[Score]
    caveats: list[str]

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"scores": {score.metric: score.to_dict() for score in self.scores}, "tests": {}}


def survey(
    languages: Sequence[Language], corpus: Corpus, units: Units, seed: int, config: ScoreConfig
) -> list[DamagedLanguage]:
    """The original lines, in the first language's unit, and then each language."""
    unit_of = {language: choose_unit(language, units.unit) for language in languages}
    for language in languages:
        if isinstance(language, TreeLanguage):
            language.annotate([])  # Shows what is wrong with a table of weights, before any work.
    if "naturalness" in config.modules:
        locate(config.perplexity_model, weights=False)
    passages = list(read_passages(corpus, treebank_words=True))
    tokenizers = {
        unit: choose_tokenizer(NoShuffle(), unit, units.tokenizer, passages) for unit in set(unit_of.values())
    }
    rows = [
        _measure(language, passages, tokenizers[unit_of[language]], seed, config) for language in languages
    ]
    original = _measure(NoShuffle(), passages, tokenizers[rows[0].unit], seed, config)
    found = {score.metric: score for score in original.scores}
    natural = [replace(found[key], metric=name) for name, key in _NATURAL.items()]
    return [replace(original, language="original", scores=natural + original.scores), *rows]


def all_caveats(rows: Sequence[DamagedLanguage]) -> list[str]:
    found = list(dict.fromkeys(caveat for row in rows for caveat in row.caveats))
    if len({row.unit for row in rows}) > 1:
        found.append("Entropies compare only within one unit. Give --unit word to move words in every row.")
    return found


def as_text(rows: Sequence[DamagedLanguage], corpus: str) -> str:
    """The table, what its columns mean, the caveats and the signatures."""
    scores = [{score.metric: score for score in row.scores} for row in rows]
    columns = [key for key in _COLUMNS if key in scores[0]]
    cells = [
        [row.language, row.unit, f"{row.n:,}", *(_shown(found[key]) for key in columns)]
        for row, found in zip(rows, scores, strict=True)
    ]
    headers = ["language", "unit", "lines", *(textwrap.fill(title(key), 10) for key in columns)]
    meanings = [
        "Each word but a sentence's root depends on another, its head, and an arc joins the two. "
        "ADL is average dependency length, in words.",
        *map(defined, columns),
    ]
    parts = [
        f"What each language does to {corpus}. After ±, half the width of a 95% bootstrap interval.",
        tabulate(cells, headers, disable_numparse=True),
        _wrapped(meanings),
        _wrapped([f"Caveat: {caveat}" for caveat in all_caveats(rows)]),
        "\n".join(dict.fromkeys(found[key].signature for key in columns for found in scores)),
    ]
    return "\n\n".join(filter(None, parts))


def _measure(
    language: Language, passages: Sequence[Passage], tokenizer: Tokenizer, seed: int, config: ScoreConfig
) -> DamagedLanguage:
    annotation = Annotation(language)
    passages = list(annotation.watch(passages))
    parser = parser_of(annotation.settings())
    pairs, rejected = list[Pair](), Counter[str]()
    for outcome in perturb_passages(language, passages, seed, [0], tokenizer):
        if isinstance(outcome, Rejected):
            rejected[outcome.reason] += 1
        else:
            pairs += outcome
    notes = [f"Lines left out of {language.name}: {count:,} ({why})." for why, count in rejected.items()]
    if not pairs:
        raise RecoveryError(f"No line is left to measure. {' '.join(notes)}")
    scores = damage(pairs, language.info, config)
    # A tree language stores its parses with the pairs. Here it is still known whose they are.
    scores = [
        replace(s, signature=s.signature.replace("parser:stored", f"parser:{parser or 'gold'}"))
        for s in scores
    ]
    if treeless := max(score.counts.get("without_tree", 0) for score in scores):
        notes.append(f"Lines with no gold tree, which count only for the entropies: {treeless:,}.")
    signatures = [score.signature for score in scores]
    notes += caveats(pairs, signatures, language.info) + entropy_caveats(signatures)
    return DamagedLanguage(language.name, tokenizer.unit, len(pairs), scores, notes)


def _shown(score: Score) -> str:
    if score.value is None or score.ci_low is None or score.ci_high is None:
        return "no value"
    digits = 3 if score.value < 100 else 1
    return f"{score.value:.{digits}f} ±{(score.ci_high - score.ci_low) / 2:.{digits}f}"


def _wrapped(paragraphs: Sequence[str]) -> str:
    return "\n".join(textwrap.fill(text, _WIDTH, subsequent_indent="  ") for text in paragraphs)
