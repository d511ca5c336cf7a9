"""The metrics that only compare strings. They stand apart from their scripts, to keep `score` quick."""

import math
from collections import Counter
from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein
from sacrebleu.metrics import BLEU, CHRF

from .intervals import Measures, Statistic
from .line_measure import LineMeasure
from .words import is_unspaced, scored_words

# What NLTK's smoothing method 1 counts for an n-gram order with no match.
_NO_MATCH = 0.1


class NgramCounts(NamedTuple):
    """A line against its reference. `matches` and `totals` count the line's n-grams of one to four words."""

    length: int
    wanted_length: int
    matches: list[int]
    totals: list[int]


class EditSimilarity(LineMeasure):
    name = "probe_accuracy"
    version = "2.0"

    def _measure(self, predictions: list[str], references: list[str]) -> Measures:
        """Gives `accuracy`, a mean over lines.

        Args:
            predictions: Reconstructed lines for probe accuracy; scrambled lines for control accuracy.
            references: The original lines.
        """
        accuracy = [
            Levenshtein.normalized_similarity(line, wanted) if line.strip() else 0.0
            for line, wanted in zip(predictions, references, strict=True)
        ]
        return Measures({"accuracy": accuracy})


class WordMatch(LineMeasure):
    name = "recovery_match"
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
        ngrams = [_ngram_counts(line, wanted) for line, wanted in spaced]
        means = {
            "exact_match": [float(line == wanted and bool(line.strip())) for line, wanted in lines],
            "bleu": [_sentence_bleu(line, min(line.length, 4)) for line in ngrams],
            "paper_bleu": [_sentence_bleu(line, 4) for line in ngrams],
            "missing_word_rate": [_unmatched_share(line.matches[0], line.wanted_length) for line in ngrams],
            "extra_word_rate": [_unmatched_share(line.matches[0], line.length) for line in ngrams],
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
            scorer = BLEU(references=[[""]])  # Its signature needs the number of references.
            tokenized = [
                (scorer.tokenizer(line.rstrip()), scorer.tokenizer(wanted.rstrip()))
                for line, wanted in spaced
            ]
            scores = [_ngram_counts(line, wanted) for line, wanted in tokenized]
            rows = [(line.length, line.wanted_length, *line.matches, *line.totals) for line in scores]
            pooled["corpus_bleu"] = (rows, _corpus_bleu)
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
def _ngram_counts(line: str, wanted: str) -> NgramCounts:
    words, wanted_words = line.split(), wanted.split()
    matches = [_matches(_ngrams(words, size), _ngrams(wanted_words, size)) for size in (1, 2, 3, 4)]
    totals = [max(len(words) - size + 1, 0) for size in (1, 2, 3, 4)]
    return NgramCounts(len(words), len(wanted_words), matches, totals)


def _ngrams(words: list[str], size: int) -> list[tuple[str, ...]]:
    return list(zip(*[words[start:] for start in range(size)], strict=False))


def _matches(ngrams: list[tuple[str, ...]], wanted: list[tuple[str, ...]]) -> int:
    distinct = set(ngrams)
    if len(distinct) == len(ngrams):  # The usual case, in which sets are quicker.
        return len(distinct.intersection(wanted))
    return (Counter(ngrams) & Counter(wanted)).total()


def _sentence_bleu(counts: NgramCounts, orders: int) -> float:
    """NLTK's, to the last digit. Importing NLTK takes longer than all the scoring."""
    if not counts.matches[0]:
        return 0.0
    precisions = [(counts.matches[at] or _NO_MATCH) / max(counts.totals[at], 1) for at in range(orders)]
    brevity_penalty = min(math.exp(1 - counts.wanted_length / counts.length), 1)
    return brevity_penalty * math.exp(math.fsum(1 / orders * math.log(share) for share in precisions))


def _corpus_bleu(samples: np.ndarray) -> np.ndarray:
    scores = [
        BLEU.compute_bleu(grams[:4], grams[4:], length, wanted_length, "exp", effective_order=True).score
        for length, wanted_length, *grams in samples.sum(axis=-2).astype(int).tolist()
    ]
    return np.minimum(scores, 100.0)  # Rounding takes a perfect score just above.


def _chrf(scorer: CHRF, samples: np.ndarray) -> np.ndarray:
    return np.array([scorer._compute_f_score(totals) for totals in samples.sum(axis=-2).astype(int).tolist()])


def _unmatched_share(matched: int, words: int) -> float:
    return (words - matched) / max(words, 1)


def _excess_copying(line: str, wanted: str, source: str) -> float:
    given = set(pairwise(source.split()))

    def copied(text: str) -> float:
        bigrams = list(pairwise(text.split()))
        return sum(bigram in given for bigram in bigrams) / max(len(bigrams), 1)

    return copied(line) - copied(wanted) if line.strip() else 0.0
