"""Pointwise mutual information between a sentence and its scrambling. The card has the definition."""

import logging
from collections import Counter, defaultdict

from .bags import Progress
from .batching import like_lengths
from .errors import RecoveryError
from .files import listed
from .intervals import Measures, estimate, ratio
from .line_cache import not_stored
from .line_metric import REDUNDANCY_PAPER, LineMetric
from .loading import Loaded
from .orders import chance_bits, no_better_than_chance, redundancy_of
from .reordering import load_prior, load_seq2seq, prior_name, renormalises
from .words import visible

# `evaluate` copies only the helpers that a script names, so those that the helpers need are named too.
# It would take a comment after an import for a URL.
# ruff: noqa: F401

log = logging.getLogger("recovery_hf")


class WordOrderPmi(LineMetric):
    """How many bits a sentence's scrambled words give about the sentence: log₂ q(s given t) − log₂ p(s)."""

    source = REDUNDANCY_PAPER

    def _measure(
        self,
        predictions: list[str],
        references: list[str],
        *,
        reordering_model: str | None = None,
        prior: str | None = None,
        renormalise: bool | None = None,
        device: str | None = None,
    ) -> Measures:
        """Gives `pmi`, `pmi_per_word`, the two terms `log2_q` and `log2_p`, and `order_information`, each a
        mean over lines; and `redundancy`, the share of a blind guess's bits that q saves. Their intervals
        resample whole sentences. `no_better_than_chance` is true unless redundancy is surely above 0.
        `with_unknown` counts lines that are read in part as <unk>; `too_long` counts lines of over 512
        tokens, which have no value, like empty ones.

        Args:
            predictions: The scrambled sentences.
            references: Their originals. Repeat a sentence for each of its scramblings.
            reordering_model: q: a T5 trained to restore word order, by Hub id or folder. Required.
            prior: p: a T5, given an empty source, or a causal LM. Default: the reordering model's base.
            renormalise: Normalise q over the orders of the input's own words. Default: as it was trained.
            device: A torch device. By default, the GPU if there is one.
        """
        if reordering_model is None:
            raise RecoveryError(
                "Give reordering_model=: the Hub id or folder of a T5 that restores word order."
            )
        kept = [index for index, line in enumerate(predictions) if line.strip()]
        scrambled, texts = ([side[index] for index in kept] for side in (predictions, references))
        for index, line, text in zip(kept, scrambled, texts, strict=True):
            if Counter(line.split()) != Counter(text.split()):
                raise RecoveryError(
                    f"predictions[{index}] is not an order of the words of references[{index}]."
                )
        model = load_seq2seq(str(reordering_model), device)
        renormalise = renormalises(model, renormalise)
        language_model = load_prior(prior_name(model, prior), device)
        terms = zip(
            kept, model.log2_q(scrambled, texts, renormalise), language_model.log2_p(texts), strict=True
        )
        scored = {index: (q, p) for index, q, p in terms if q is not None and p is not None}
        among_orders = zip(kept, model.log2_q(scrambled, texts, renormalise=True), strict=True)
        information = {
            index: 0 - bits for index, bits in among_orders if bits is not None and index in scored
        }
        chance = {index: chance_bits(references[index]) for index in information}
        values: dict[str, dict] = {
            "pmi": {index: q - p for index, (q, p) in scored.items()},
            "pmi_per_word": {i: (q - p) / len(references[i].split()) for i, (q, p) in scored.items()},
            "log2_q": {index: q for index, (q, _) in scored.items()},
            "log2_p": {index: p for index, (_, p) in scored.items()},
            "order_information": information,
        }
        pooled = {
            key: _by_sentence({index: (value, 1) for index, value in found.items()}, references)
            for key, found in values.items()
        }
        values["redundancy"] = {
            index: redundancy_of(bits, chance[index]) for index, bits in information.items()
        }
        saved = {index: (bits - information[index], bits) for index, bits in chance.items() if bits}
        pooled["redundancy"] = _by_sentence(saved, references)
        return Measures(
            {key: [found.get(index) for index in range(len(predictions))] for key, found in values.items()},
            pooled={key: (rows, ratio) for key, rows in pooled.items()},
            counts={
                "with_unknown": sum(map(model.has_unknown, model.encode(texts))),
                "too_long": len(kept) - len(scored),
                "no_better_than_chance": _flagged(model.version, pooled["redundancy"]),
            },
            settings={"q": model.version, "p": language_model.version, "renormalise": renormalise},
        )


def _by_sentence(fractions: dict[int, tuple[float, float]], references: list[str]) -> list[tuple[float, ...]]:
    """Each sentence's total numerator and denominator: its scramblings are not independent draws."""
    groups = defaultdict(list)
    for index, fraction in fractions.items():
        groups[references[index]].append(fraction)
    return [tuple(sum(sorted(side)) for side in zip(*group, strict=True)) for group in groups.values()]


def _flagged(model: str, saved: list[tuple[float, ...]]) -> bool:
    if not saved:
        return False
    redundancy, low, _ = estimate(saved, ratio)
    if low <= 0:
        log.warning(no_better_than_chance(model, "these lines", redundancy))
    return low <= 0
