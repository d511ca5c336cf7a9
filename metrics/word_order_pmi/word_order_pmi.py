"""Pointwise mutual information between a sentence and its scrambling. The card has the definition."""

from collections import Counter, defaultdict

from .bags import Progress
from .batching import like_lengths
from .errors import RecoveryError
from .files import listed
from .future_costs import FutureCosts
from .intervals import Measures, estimate, ratio
from .lang import ORDERING_MODEL, SUMMING_BEAMS, given_or_found
from .likelihood import Reading
from .line_cache import not_stored
from .line_measure import LineMeasure
from .line_metric import REDUNDANCY_PAPER, LineMetric, check_whole
from .loading import Loaded
from .order_information import PlainLM, load_reordering_model
from .order_model import Written
from .order_search import Bag
from .reordering import (
    check_models_lang,
    load_prior,
    measure_bits,
    prior_name,
    renormalises,
    with_unknown,
)
from .spacing import Place
from .words import visible

# `evaluate` copies only the helpers that a script names, so those that the helpers need are named too.
# It would take a comment after an import for a URL.
# ruff: noqa: F401

_MEANS = ("pmi", "pmi_per_word", "log2_q", "log2_p", "order_information")


class WordOrderPmi(LineMetric):
    """How many bits a sentence's scrambled words give about the sentence: log₂ q(s given t) − log₂ p(s)."""

    source = REDUNDANCY_PAPER
    version = "2.0"

    def _measure(
        self,
        predictions: list[str],
        references: list[str],
        *,
        reordering_model: str = ORDERING_MODEL,
        beams: int = SUMMING_BEAMS,
        prior: str | None = None,
        renormalise: bool | None = None,
        keep_unknown: bool = False,
        lang: str | None = None,
        device: str | None = None,
    ) -> Measures:
        """Gives `pmi`, `pmi_per_word`, the two terms `log2_q` and `log2_p`, and `order_information`, each a
        mean over lines; and `redundancy`, the share of a blind guess's bits that q saves. Their intervals
        resample whole sentences. `no_better_than_chance` is true unless redundancy is significantly positive.
        `with_unknown` counts lines that are read in part as <unk>, and `too_long` those of over 512
        tokens or, for a causal LM, 100 words. They have no value, like empty ones. `lower_bounds` counts
        the lines with too many orders for a causal LM to sum, whose order information is a lower bound. If
        there are any, the LM must also rank true orders above random ones to count as better than chance.

        Args:
            predictions: The scrambled sentences.
            references: Their originals. Repeat a sentence for each of its scramblings.
            reordering_model: q, by Hub id or folder: any causal LM, or a T5 trained to restore word order.
                Default, for English alone: SmolLM2-135M.
            beams: For a causal LM, the width of the search for the orders to sum over. Default 16.
            prior: p: a T5, given an empty source, or a causal LM. Default: the reordering model, or its base.
            renormalise: Normalise q over the orders of the input's own words. Default: as it was trained.
            keep_unknown: Also score the lines that are read in part as <unk>.
            lang: The text's natural language, which must be the models'. Default: found from the references.
            device: A torch device. By default, the GPU if there is one.
        """
        check_whole("beams", beams, least=1, most=100_000)
        pairs = {index: (line, references[index]) for index, line in enumerate(predictions) if line.strip()}
        for index, (line, text) in pairs.items():
            if Counter(line.split()) != Counter(text.split()):
                raise RecoveryError(
                    f"predictions[{index}] is not an order of the words of references[{index}]."
                )
        model = load_reordering_model(str(reordering_model), beams, device)
        renormalise = renormalises(model, renormalise)
        language_model = load_prior(prior_name(model, prior), device)
        check_models_lang(model, language_model, given_or_found(lang, references))
        unknown = with_unknown(model, language_model, references)
        read = [index for index in pairs if keep_unknown or not unknown[index]]
        scrambled, texts = [predictions[index] for index in read], [references[index] for index in read]
        found = measure_bits(model, language_model, scrambled, texts, renormalise)
        scored = {index: bits for index, bits in zip(read, found, strict=True) if bits}
        pooled = {
            key: _by_sentence({index: (getattr(bits, key), 1) for index, bits in scored.items()}, references)
            for key in _MEANS
        }
        saved = {
            index: (bits.chance_bits - bits.order_information, bits.chance_bits)
            for index, bits in scored.items()
            if bits.chance_bits
        }
        pooled["redundancy"] = _by_sentence(saved, references)
        lines = [scored.get(index) for index in range(len(predictions))]
        settings = {"q": model.version, "p": language_model.version, "renormalise": renormalise}
        bounds = {}
        if isinstance(model, PlainLM):
            settings["beams"] = beams
            bounds["lower_bounds"] = sum(not model.is_exact(references[index]) for index in scored)
        at_chance = bool(saved) and estimate(pooled["redundancy"], ratio)[1] <= 0
        at_chance = at_chance or model.ranks_at_chance([references[index] for index in scored])
        return Measures(
            {key: [getattr(bits, key) if bits else None for bits in lines] for key in pooled},
            pooled={key: (rows, ratio) for key, rows in pooled.items()},
            counts={
                "with_unknown": sum(unknown[index] for index in pairs),
                "too_long": len(read) - len(scored),
                **bounds,
                "no_better_than_chance": at_chance,
            },
            settings=settings | {"keep_unknown": keep_unknown},
        )


def _by_sentence(fractions: dict[int, tuple[float, float]], references: list[str]) -> list[tuple[float, ...]]:
    """Each sentence's total numerator and denominator: its scramblings are not independent draws."""
    groups = defaultdict(list)
    for index, fraction in fractions.items():
        groups[references[index]].append(fraction)
    return [tuple(sum(sorted(side)) for side in zip(*group, strict=True)) for group in groups.values()]
