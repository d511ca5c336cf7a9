"""m-local entropy (Someya et al. 2025): how hard the next unit is to guess from the m − 1 before it.

It is estimated as the cross-entropy of held-out lines under an interpolated Kneser–Ney m-gram model. Raw
counts would not do: most contexts of a shuffled text occur once, which makes it look predictable.
"""

import hashlib
from collections.abc import Hashable, Sequence
from itertools import chain, compress

import numpy as np

from recovery_hf.core.intervals import RESAMPLES, estimate, ratio
from recovery_hf.models.kneser_ney import DISCOUNT, KneserNey, Numbering
from recovery_hf.scoring.scores import Score

ORDERS = range(2, 6)
_HELD_OUT_ONE_IN = 10
_FEWEST_LINES, _MOST_UNSEEN = 50, 0.1
TOO_LITTLE_TEXT = (
    f"An entropy needs more text: {_FEWEST_LINES} held-out lines, which are a tenth of all, with at most "
    f"{_MOST_UNSEEN:.0%} of their units unseen in the rest."
)


def local_entropies(
    lines: Sequence[Sequence[Hashable]], texts: Sequence[str], unit: str = "token", resamples: int = RESAMPLES
) -> list[Score]:
    """In bits, for each m. `n` counts the held-out units, each line's end among them. Too little
    text gives no value.

    The original `texts` choose the held-out lines, so that these are the same under every language.
    """
    held_out = _held_out(texts)
    train, test = list(compress(lines, ~held_out)), list(compress(lines, held_out))
    known, numbering = set(chain(*train)), Numbering()
    unseen = sum(unit not in known for unit in chain(*test))
    # Each line's end is scored too.
    sizes = [len(line) + 1 for line in test]
    enough = len(test) >= _FEWEST_LINES and unseen <= _MOST_UNSEEN * sum(sizes)
    counts = {"unseen_units": unseen} if unseen else {}
    scores = []
    for m in ORDERS:
        name = f"local_entropy_m{m}"
        signature = (
            f"local_entropy:2.0|estimator:held-out-kneser-ney|discount:{DISCOUNT}|m:{m}|unit:{unit}"
            f"|training-units:{sum(map(len, train)) + len(train)}|resamples:{resamples}|seed:0"
        )
        if not enough:
            scores.append(Score(name, None, None, None, 0, signature, counts=counts))
            continue
        train_grams, test_grams = numbering.learn(train, m), numbering.learn(test, m)
        bits = -np.log2(KneserNey(train_grams, numbering).probabilities(test_grams))
        by_line = np.bincount(np.repeat(np.arange(len(test)), sizes), bits)
        value, low, high = estimate(np.column_stack([by_line, sizes]).tolist(), ratio, resamples=resamples)
        scores.append(Score(name, value, low, high, len(bits), signature, counts=counts))
    return scores


def _held_out(texts: Sequence[str]) -> np.ndarray:
    """A tenth of the distinct lines, by hash. A line that repeats is never on both sides."""
    distinct = sorted(set(texts), key=lambda text: hashlib.sha256(text.encode()).digest())
    chosen = set(distinct[: max(1, len(distinct) // _HELD_OUT_ONE_IN)])
    return np.array([text in chosen for text in texts], dtype=bool)
