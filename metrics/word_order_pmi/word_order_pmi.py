"""Pointwise mutual information between a sentence and its scrambling. The card has the definition."""

from collections import Counter, defaultdict

# `evaluate` copies only the helpers that a script names, so those that the helpers need are named too.
# It would take a comment after an import for a URL.
# ruff: noqa: F401
from .bags import make_bags
from .batching import like_lengths
from .errors import RecoveryError
from .intervals import ratio
from .line_cache import cached
from .line_metric import REDUNDANCY_PAPER, LineMetric
from .listing import listed
from .loading import load
from .measures import Measures
from .reordering import load_prior, load_seq2seq, prior_name, renormalises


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
        """Gives `pmi`, `pmi_per_word` and the two terms `log2_q` and `log2_p`, each a mean over lines. Their
        intervals resample whole sentences. `with_unknown` counts lines that are read in part as <unk>;
        `too_long` counts lines of over 512 tokens, which have no value, like empty ones.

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
        values = {
            "pmi": {index: q - p for index, (q, p) in scored.items()},
            "pmi_per_word": {i: (q - p) / len(references[i].split()) for i, (q, p) in scored.items()},
            "log2_q": {index: q for index, (q, _) in scored.items()},
            "log2_p": {index: p for index, (_, p) in scored.items()},
        }
        return Measures(
            {key: [found.get(index) for index in range(len(predictions))] for key, found in values.items()},
            pooled={key: (_by_sentence(found, references), ratio) for key, found in values.items()},
            counts={
                "with_unknown": sum(map(model.has_unknown, model.encode(texts))),
                "too_long": len(kept) - len(scored),
            },
            settings={"q": model.version, "p": language_model.version, "renormalise": renormalise},
        )


def _by_sentence(values: dict[int, float], references: list[str]) -> list[tuple[float, int]]:
    """Each sentence's total and count: its scramblings are not independent draws."""
    groups = defaultdict(list)
    for index, value in values.items():
        groups[references[index]].append(value)
    return [(sum(sorted(group)), len(group)) for group in groups.values()]
