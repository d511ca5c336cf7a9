"""m-local entropy (Someya et al. 2025): how hard the next unit is to guess from the m − 1 before it.

It is estimated as the cross-entropy of held-out lines under an interpolated Kneser–Ney m-gram model. Raw
counts would not do: most contexts of a shuffled text occur once, which makes it look predictable.
"""

import hashlib
from collections.abc import Hashable, Sequence

import numpy as np

from recovery_hf.core.intervals import RESAMPLES, estimate, ratio
from recovery_hf.scoring.scores import Score

ORDERS = range(2, 6)
_DISCOUNT = 0.8
_HELD_OUT_ONE_IN = 10
_FEWEST_LINES, _MOST_UNSEEN = 50, 0.1
_START, _END = 0, 1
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
    units, line_of = _flat(lines)
    scored = units != _START
    train, test = scored & ~held_out[line_of], scored & held_out[line_of]
    unseen = int(np.isin(units[test], units[train], invert=True).sum())
    enough = held_out.sum() >= _FEWEST_LINES and unseen <= _MOST_UNSEEN * test.sum()
    counts = {"unseen_units": unseen} if unseen else {}
    grams, scores = _numbered_grams(units), []
    for m in ORDERS:
        name = f"local_entropy_m{m}"
        signature = (
            f"local_entropy:2.0|estimator:held-out-kneser-ney|discount:{_DISCOUNT}|m:{m}|unit:{unit}"
            f"|training-units:{train.sum()}|resamples:{resamples}|seed:0"
        )
        if not enough:
            scores.append(Score(name, None, None, None, 0, signature, counts=counts))
            continue
        bits = -np.log2(_kneser_ney(grams[: m + 1], train, test))
        by_line = [np.bincount(line_of[test], weights, len(lines))[held_out] for weights in (bits, None)]
        value, low, high = estimate(np.column_stack(by_line).tolist(), ratio, resamples=resamples)
        scores.append(Score(name, value, low, high, len(bits), signature, counts=counts))
    return scores


def _held_out(texts: Sequence[str]) -> np.ndarray:
    """A tenth of the distinct lines, by hash. A line that repeats is never on both sides."""
    distinct = sorted(set(texts), key=lambda text: hashlib.sha256(text.encode()).digest())
    chosen = set(distinct[: max(1, len(distinct) // _HELD_OUT_ONE_IN)])
    return np.array([text in chosen for text in texts], dtype=bool)


def _flat(lines: Sequence[Sequence[Hashable]]) -> tuple[np.ndarray, np.ndarray]:
    """All units as numbers, each line padded to a full context and ended; and the line of each."""
    numbers: dict[Hashable, int] = {}
    padding, units = [_START] * (max(ORDERS) - 1), list[int]()
    for line in lines:
        units += [*padding, *(numbers.setdefault(unit, _END + 1 + len(numbers)) for unit in line), _END]
    lengths = [len(padding) + len(line) + 1 for line in lines]
    return np.array(units, dtype=np.int64), np.repeat(np.arange(len(lines)), lengths)


def _numbered_grams(units: np.ndarray) -> list[np.ndarray]:
    """`grams[k][i]` numbers the k units that end at place i, like ones alike."""
    grams = [np.zeros_like(units), units]
    while len(grams) <= max(ORDERS):
        context = np.roll(grams[-1], 1)
        grams.append(np.unique(context * (units.max() + 1) + units, return_inverse=True)[1])
    return grams


def _kneser_ney(grams: Sequence[np.ndarray], train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The probability of each `test` unit, from the shortest context up to the longest in `grams`."""
    places, m = len(train), len(grams) - 1
    # Unseen units share in a uniform floor over the sample's vocabulary, which `_START` is no part of.
    probability = np.full(test.sum(), 1 / grams[1].max())
    for k in range(1, m + 1):
        gram, context = grams[k], np.roll(grams[k - 1], 1)
        # The longest grams count their occurrences. Shorter ones count the distinct units that precede them.
        counted = np.flatnonzero(train) if k == m else _one_of_each(grams[k + 1], train)
        count = np.bincount(gram[counted], minlength=places)[gram[test]]
        total = np.bincount(context[counted], minlength=places)[context[test]]
        kinds = np.bincount(context[_one_of_each(gram, train)], minlength=places)[context[test]]
        mass = np.maximum(count - _DISCOUNT, 0) + _DISCOUNT * kinds * probability
        probability = np.divide(mass, total, out=probability, where=total > 0)
    return probability


def _one_of_each(gram: np.ndarray, among: np.ndarray) -> np.ndarray:
    """One place for each distinct gram."""
    place = np.full(len(gram), -1)
    place[gram[among]] = np.flatnonzero(among)
    return place[place >= 0]
