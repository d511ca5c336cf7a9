"""A reordering model and a prior, loaded once: sentences in; scramblings, reconstructions and PMI out."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean

import torch

from recovery_hf.core import reordering
from recovery_hf.core.errors import RecoveryError, check_kind, checked_path
from recovery_hf.core.lang import ORDERING_MODEL, given_or_found
from recovery_hf.core.line_cache import cached
from recovery_hf.core.order_information import LIMIT, PlainLM, load_reordering_model
from recovery_hf.core.reordering import MAX_TOKENS, Bits, Prior, Seq2Seq, Words, by_length, size
from recovery_hf.decoding.search import bag_search
from recovery_hf.decoding.stepper import Seq2SeqStepper
from recovery_hf.experiments.redundancy.config import Estimation
from recovery_hf.experiments.redundancy.items import scramble, single_spaced

Candidate = tuple[str, float]  # An order, and log₂ of its renormalised q.


@dataclass(frozen=True)
class Scrambling:
    scrambled: str
    reconstruction: str
    log2_q: float
    pmi: float


@dataclass(frozen=True)
class Reordered:
    """`pmi` and `order_information` are in bits, and are means over the scramblings.

    `has_unknown`: T5 read some of it as <unk>, as only `keep_unknown` allows.
    `redundancy` is None if the words have only one order. On a long sentence a causal LM gives an upper
    bound, which may be high even if it is `no_better_than_chance` there.
    """

    sentence: str
    scramblings: list[Scrambling]
    log2_p: float
    pmi: float
    has_unknown: bool
    order_information: float
    redundancy: float | None
    no_better_than_chance: bool


@dataclass(frozen=True)
class Reorderer:
    model: Seq2Seq | PlainLM
    prior: Prior
    reranker: Prior | None
    settings: Estimation
    renormalise: bool

    def versions(self, with_prior: bool) -> dict[str, object]:
        """What a stage stores of the models."""
        versions: dict[str, object] = {"reordering_model": self.model.version}
        versions["reranker"] = self.reranker.version if self.reranker else None
        if isinstance(self.model, PlainLM):
            versions["lm_beams"] = self.model.beams
        if with_prior:
            versions.update(prior=self.prior.version, renormalise=self.renormalise)
        return versions

    def bits(self, scrambled: Sequence[str], sentences: Sequence[str]) -> list[Bits | None]:
        return reordering.measure_bits(self.model, self.prior, scrambled, sentences, self.renormalise)

    def with_unknown(self, sentences: Sequence[str]) -> list[bool]:
        return reordering.with_unknown(self.model, self.prior, sentences)

    def reconstruct(self, scrambled: Sequence[str]) -> list[str]:
        """The best order found for each line. An overlong line gets an empty one."""
        if isinstance(self.model, PlainLM):
            return [
                max(known, key=known.__getitem__) if known else "" for known in self.model.orders(scrambled)
            ]
        beams = self.settings.beams
        version = f"{self.settings.decoder}-1 {self.model.version} {beams}"
        if self.settings.decoder == "free":
            return cached("reconstructions", version, scrambled, partial(_generate, self.model, beams))
        found = cached("reconstructions", version, scrambled, partial(best_orders, self.model, beams))
        if self.reranker:
            orders = list({order for candidates in found for order, _ in candidates})
            scores = zip(orders, self.reranker.log2_p(orders), strict=True)
            log2_p = {order: bits for order, bits in scores if bits is not None}
            weight = self.settings.reranker_weight
            found = [
                [(order, bits + weight * log2_p[order]) for order, bits in candidates if order in log2_p]
                for candidates in found
            ]
        return [max(candidates, key=lambda c: c[1])[0] if candidates else "" for candidates in found]

    def reorder(
        self, sentence: str, scramblings: int = 6, seed: int = 0, lang: str | None = None
    ) -> Reordered:
        """Scramble one sentence, put it together again, and say how much its order told."""
        check_kind("sentence", sentence, str)
        sentence = single_spaced(sentence)
        if not sentence or scramblings < 1:
            raise RecoveryError("Give a sentence of one word or more, and ask for at least one scrambling.")
        found_lang = given_or_found(lang, [sentence])
        # A sentence that is too short to tell is taken for English, which is no reason to refuse it.
        if lang or found_lang != "en":
            reordering.check_models_lang(self.model, self.prior, found_lang)
        words = sentence.split()
        unread = [word for word, unknown in zip(words, self.with_unknown(words), strict=True) if unknown]
        if unread and not self.settings.keep_unknown:
            raise RecoveryError(f"The model cannot read {unread[0][:40]!r}, so it cannot score the sentence.")
        [scrambled] = scramble([sentence], scramblings, seed)
        scores = [bits for bits in self.bits(scrambled, [sentence] * scramblings) if bits]
        if not scores:
            raise RecoveryError(f"The sentence is over the limit of {LIMIT}. Give a shorter one.")
        rows = zip(scrambled, self.reconstruct(scrambled), scores, strict=True)
        information, chance = fmean(bits.order_information for bits in scores), scores[0].chance_bits
        redundancy = 1 - information / chance if chance else None
        saves_nothing = redundancy is not None and redundancy <= 0
        return Reordered(
            sentence=sentence,
            scramblings=[Scrambling(line, rebuilt, bits.log2_q, bits.pmi) for line, rebuilt, bits in rows],
            log2_p=scores[0].log2_p,
            pmi=fmean(bits.pmi for bits in scores),
            has_unknown=bool(unread),
            order_information=information,
            redundancy=redundancy,
            no_better_than_chance=saves_nothing or self.model.ranks_at_chance([sentence]),
        )


def load_reorderer(model: str | Path = ORDERING_MODEL, settings: Estimation | None = None) -> Reorderer:
    """`model` is a causal LM or a trained T5. By default, p comes from that LM, or from that T5's base."""
    settings = settings or Estimation()
    checked_path("model", model)
    check_kind("settings", settings, Estimation)
    loaded = load_reordering_model(str(model), settings.lm_beams)
    renormalise = reordering.renormalises(loaded, settings.renormalise)
    if settings.decoder == "free" and loaded.objective == "bag":
        raise RecoveryError(f"{model} only orders the words that it is given, so it needs the `bag` decoder.")
    # A causal LM ranks whole orders itself.
    is_reranked = settings.reranker and isinstance(loaded, Seq2Seq)
    reranker = reordering.load_prior(str(settings.reranker)) if is_reranked else None
    prior = reordering.load_prior(reordering.prior_name(loaded, settings.prior))
    return Reorderer(loaded, prior, reranker, settings, renormalise)


@torch.inference_mode()
def _generate(model: Seq2Seq, beams: int, texts: list[str]) -> list[str]:
    lines, written = model.encode(texts), [""] * len(texts)
    for batch in by_length(list(map(size, lines)), model.model.device, MAX_TOKENS, 4096 // beams):
        limits = [size(lines[index]) + 5 for index in batch]
        ids = model.model.generate(
            **model.source([lines[index] for index in batch]),
            num_beams=beams,
            do_sample=False,
            max_new_tokens=max(limits),
        )
        for index, row, limit in zip(batch, ids, limits, strict=True):
            written[index] = model.tokenizer.decode(row[: 1 + limit], skip_special_tokens=True)
    return written


@torch.inference_mode()
def best_orders(model: Seq2Seq, beams: int, texts: list[str]) -> list[list[Candidate]]:
    """Up to `beams` orders of each line, best first; none for a line of over `MAX_TOKENS`."""
    lines = model.encode(texts)
    found: list[list[Candidate]] = [[] for _ in texts]
    for batch in by_length(list(map(size, lines)), model.model.device, MAX_TOKENS, 4096 // beams):
        stepper = Seq2SeqStepper(model.model, model.source([lines[index] for index in batch]), beams)
        ranked = bag_search(stepper, [[lines[index]] for index in batch], renormalise=True)
        for index, orders in zip(batch, ranked, strict=True):
            spell = partial(_spell, texts[index], lines[index])
            found[index] = [(spell(words), nats / math.log(2)) for words, nats in orders]
    return found


def _spell(text: str, line: Words, order: Words) -> str:
    """The user's own spellings, so that a word which the tokenizer cannot read comes back whole."""
    spellings = defaultdict(list)
    for word, token in zip(text.split(), line, strict=True):
        spellings[token].append(word)
    return " ".join(spellings[token].pop(0) for token in order)
