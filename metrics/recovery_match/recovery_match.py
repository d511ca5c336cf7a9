"""Exact match, BLEU, chrF and word errors. The card beside this file has the definitions."""

# `evaluate` copies only the helpers that a script names, so those that the helpers need are named too.
# It would take a comment after an import for a URL.
# ruff: noqa: F401

from collections import Counter
from functools import lru_cache, partial
from itertools import pairwise

import numpy as np
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
from sacrebleu.metrics import BLEU, CHRF

from .errors import RecoveryError
from .intervals import Measures, Statistic
from .line_metric import LineMetric
from .words import is_unspaced, scored_words


class RecoveryMatch(LineMetric):
    """How closely a prediction's words match the reference's."""

    version = "2.0"

    def _measure(
        self,
        predictions: list[str],
        references: list[str],
        *,
        sources: list[str] | None = None,
        corpus_bleu: bool = True,
        chrf: bool = False,
    ) -> Measures:
        """Gives `exact_match`, `bleu`, `paper_bleu`, `missing_word_rate` and `extra_word_rate`, each a mean
        over lines from 0 to 1; `corpus_bleu`, from 0 to 100; and with `sources`, `excess_copying`.
        `differ_only_in_spacing` counts the lines that miss an exact match by white space alone.

        Args:
            predictions, references: One string for each line.
            sources: The perturbed lines that the system was given, without markers.
            corpus_bleu: False leaves out `corpus_bleu`, the slowest key. Default True.
            chrf: True adds `chrf`, from 0 to 100. Default False.
        """
        lines = list(zip(predictions, references, strict=True))
        spaced = [(_spaced(line, wanted), _spaced(wanted, wanted)) for line, wanted in lines]
        means = {
            "exact_match": [float(line == wanted and bool(line.strip())) for line, wanted in lines],
            "bleu": [_sentence_bleu(line, wanted, min(len(line.split()), 4)) for line, wanted in spaced],
            "paper_bleu": [_sentence_bleu(line, wanted, 4) for line, wanted in spaced],
            "missing_word_rate": [_unmatched_share(wanted, line) for line, wanted in spaced],
            "extra_word_rate": [_unmatched_share(line, wanted) for line, wanted in spaced],
        }
        if sources is not None:
            means["excess_copying"] = [
                _excess_copying(*both, source)
                for both, source in zip(spaced, map(_spaced, sources, references), strict=True)
            ]
        settings = {"bleu": "nltk-method1"}
        if any(map(is_unspaced, references)):
            settings["unspaced-scripts"] = "characters"
        pooled: dict[str, tuple[list, Statistic]] = {}
        if corpus_bleu:
            scorer = BLEU()
            scores = [scorer.corpus_score([line], [[wanted]]) for line, wanted in spaced]
            pooled["corpus_bleu"] = (
                [(s.sys_len, s.ref_len, *s.counts, *s.totals) for s in scores],
                _corpus_bleu,
            )
            # The effective order changes the score only where no line has four words.
            scorer.effective_order = not any(score.totals[-1] for score in scores)
            settings["sacrebleu"] = f"({scorer.get_signature()})"
        if chrf:
            # sacreBLEU has no public way to each line's counts, which the bootstrap needs.
            by_character = CHRF()
            counts = by_character._extract_corpus_statistics(predictions, [references])
            pooled["chrf"] = (counts, partial(_chrf, by_character))
            settings["chrf"] = f"({by_character.get_signature()})"
        spacing = sum(line != wanted and _squeezed(line) == _squeezed(wanted) for line, wanted in lines)
        return Measures(means, pooled, {"differ_only_in_spacing": spacing}, settings)


def _spaced(line: str, wanted: str) -> str:
    return " ".join(scored_words(line, wanted)) if is_unspaced(wanted) else line


def _squeezed(line: str) -> str:
    return "".join(line.split())


@lru_cache(maxsize=2**14)  # Successive checkpoints repeat most of their predictions.
def _sentence_bleu(line: str, wanted: str, orders: int) -> float:
    if not line.split():
        return 0.0
    weights = (1 / orders,) * orders
    return float(sentence_bleu([wanted.split()], line.split(), weights, SmoothingFunction().method1))


def _corpus_bleu(samples: np.ndarray) -> np.ndarray:
    scores = [
        BLEU.compute_bleu(grams[:4], grams[4:], length, wanted_length, "exp", effective_order=True).score
        for length, wanted_length, *grams in samples.sum(axis=-2).astype(int).tolist()
    ]
    return np.minimum(scores, 100.0)  # Rounding takes a perfect score just above.


def _chrf(scorer: CHRF, samples: np.ndarray) -> np.ndarray:
    return np.array([scorer._compute_f_score(totals) for totals in samples.sum(axis=-2).astype(int).tolist()])


def _unmatched_share(line: str, other: str) -> float:
    words = Counter(line.split())
    return (words - Counter(other.split())).total() / max(words.total(), 1)


def _excess_copying(line: str, wanted: str, source: str) -> float:
    given = set(pairwise(source.split()))

    def copied(text: str) -> float:
        bigrams = list(pairwise(text.split()))
        return sum(bigram in given for bigram in bigrams) / max(len(bigrams), 1)

    return copied(line) - copied(wanted) if line.strip() else 0.0
