"""A reordering model and a prior, loaded once: sentences in; scramblings, reconstructions and PMI out."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from recovery_hf.core.errors import RecoveryError, check_kind, checked_path
from recovery_hf.core.orders import chance_bits, no_better_than_chance, redundancy_of
from recovery_hf.core.reordering import (
    MAX_TOKENS,
    Prior,
    Seq2Seq,
    load_prior,
    load_seq2seq,
    prior_name,
    renormalises,
)
from recovery_hf.experiments.redundancy.recipes import Estimation
from recovery_hf.experiments.redundancy.reconstruction import best_orders, generate
from recovery_hf.experiments.redundancy.scrambling import SCRAMBLINGS, scramble

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scrambling:
    scrambled: str
    reconstruction: str
    log2_q: float
    pmi: float


@dataclass(frozen=True)
class Reordered:
    """`pmi` and `order_information` are in bits, and are means over the scramblings.

    `has_unknown`: T5 read some of it as <unk>. `redundancy` is None if the words have only one order.
    """

    sentence: str
    scramblings: list[Scrambling]
    log2_p: float
    pmi: float
    has_unknown: bool
    order_information: float
    redundancy: float | None


@dataclass(frozen=True)
class Reorderer:
    model: Seq2Seq
    prior: Prior
    reranker: Prior | None
    settings: Estimation

    def log2_q(self, scrambled: Sequence[str], sentences: Sequence[str]) -> list[float | None]:
        return self.model.log2_q(scrambled, sentences, renormalises(self.model, self.settings.renormalise))

    def reconstruct(self, scrambled: Sequence[str]) -> list[str]:
        """The best order found for each line. An overlong line gets an empty one."""
        if self.settings.decoder == "free":
            return generate(self.model, scrambled, self.settings.beams)
        found = best_orders(self.model, scrambled, self.settings.beams)
        if self.reranker:
            orders = list({order for candidates in found for order, _ in candidates})
            log2_p = dict(zip(orders, self.reranker.log2_p(orders), strict=True))
            weight = self.settings.reranker_weight
            found = [
                [(order, bits + weight * p) for order, bits in candidates if (p := log2_p[order]) is not None]
                for candidates in found
            ]
        return [max(candidates, key=lambda c: c[1])[0] if candidates else "" for candidates in found]

    def reorder(self, sentence: str, scramblings: int = SCRAMBLINGS, seed: int = 0) -> Reordered:
        """Scramble one sentence, put it together again, and say how much its order told."""
        check_kind("sentence", sentence, str)
        sentence = " ".join(sentence.split())
        if not sentence or scramblings < 1:
            raise RecoveryError(
                "Give a sentence with at least one word, and ask for at least one scrambling."
            )
        [scrambled], [log2_p] = scramble([sentence], scramblings, seed), self.prior.log2_p([sentence])
        log2_q = [bits for bits in self.log2_q(scrambled, [sentence] * scramblings) if bits is not None]
        if log2_p is None or not log2_q:
            raise RecoveryError(f"The sentence is over the limit of {MAX_TOKENS} tokens. Give a shorter one.")
        rows = [
            Scrambling(line, rebuilt, bits, bits - log2_p)
            for line, rebuilt, bits in zip(scrambled, self.reconstruct(scrambled), log2_q, strict=True)
        ]
        unknown = self.model.has_unknown(self.model.encode([sentence])[0])
        among_orders = self.model.log2_q(scrambled, [sentence] * scramblings, renormalise=True)
        information = fmean(-bits for bits in among_orders if bits is not None)
        redundancy = redundancy_of(information, chance_bits(sentence))
        if redundancy is not None and redundancy <= 0:
            log.warning(no_better_than_chance(self.model.version, "this sentence", redundancy))
        pmi = fmean(row.pmi for row in rows)
        return Reordered(sentence, rows, log2_p, pmi, unknown, information, redundancy)


def load_reorderer(model: str | Path, settings: Estimation | None = None) -> Reorderer:
    """`model` is a folder or a Hub id. By default, p comes from the T5 that the model was fine-tuned from."""
    settings = settings or Estimation()
    checked_path("model", model)
    check_kind("settings", settings, Estimation)
    loaded = load_seq2seq(str(model))
    renormalises(loaded, settings.renormalise)
    if settings.decoder == "free" and loaded.objective == "bag":
        raise RecoveryError(f"{model} was trained with the bag objective, so it needs the `bag` decoder.")
    reranker = load_prior(settings.reranker) if settings.reranker else None
    return Reorderer(loaded, load_prior(prior_name(loaded, settings.prior)), reranker, settings)
