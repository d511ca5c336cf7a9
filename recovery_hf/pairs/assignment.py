"""Which split each line goes to, decided by a seeded hash of its text.

So splits are the same for every language and for any order of the lines, and copies of a line stay
together. Only the hash, 8 bytes a line, is held in memory.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from recovery_hf.core.errors import RecoveryError
from recovery_hf.pairs.splits import Splits

Keys = NDArray[np.uint64]
Mask = NDArray[np.bool_]
_DEFAULT_TEST_SIZE = 1000


def line_keys(texts: Iterable[str], seed: int) -> Keys:
    keys = bytearray()
    for text in texts:
        keys += hashlib.sha256(f"{seed}\n{text}".encode()).digest()[:8]
    return np.frombuffer(keys, "<u8")


def assign(
    keys: Keys, test_keys: Keys | None, splits: Splits, name: str, dropped: Counter[str], by_id: bool = False
) -> dict[str, Mask]:
    """A mask over the corpus's lines for each split. With `test_keys`, the test lines lie elsewhere.

    Keys `by_id` are shared by different lines, so the test set takes all the lines of a key, not one.
    """
    if test_keys is not None and splits.test_size is not None:
        raise RecoveryError("A separate test set is kept whole. Give it or test_size, not both.")
    masks = {}
    if test_keys is None:
        pool = ~_among(keys, _lowest_distinct(keys, splits.test_size, name))
        copies = np.flatnonzero(~pool)
        masks["test"] = np.zeros(len(keys), bool)
        masks["test"][copies[np.unique(keys[copies], return_index=True)[1]]] = True
        masks["test"][copies] |= by_id
        leaked = len(copies) - int(masks["test"].sum())
    else:
        pool = ~_among(keys, test_keys)
        leaked = len(keys) - int(pool.sum())
    if leaked:
        dropped["also in the test set"] += leaked
    available = int(pool.sum())
    if splits.train_size is not None:
        if available < splits.train_size:
            raise RecoveryError(
                f"{name} has {available:,} usable lines outside the test set, too few for a train_size of "
                f"{splits.train_size:,}. Lower train_size, or leave it unset to use them all."
            )
        if available > splits.train_size:
            dropped["beyond train_size"] += available - splits.train_size
            pool[np.flatnonzero(pool)[_shuffled(keys[pool])[splits.train_size :]]] = False
    # The low half of the key is independent of its rank, which chose the test lines.
    held_out = keys.astype(np.uint32) < splits.validation_share * 2**32
    if not (pool & ~held_out).any():
        raise RecoveryError(
            f"No line of {name} is left for training once the test and validation lines are set aside. "
            "Give a larger corpus, or a test corpus that differs from it."
        )
    return {"train": pool & ~held_out, "validation": pool & held_out} | masks


def drop_leaks(keys: Keys, masks: dict[str, Mask], test_keys: Keys | None, dropped: Counter[str]) -> None:
    """Where ids made the `masks`, one text may lie in two splits. It stays in the one that is held out."""
    in_test = masks["validation"] & _among(keys, keys[masks["test"]] if test_keys is None else test_keys)
    if in_test.any():
        dropped["also in the test set"] += int(in_test.sum())
        masks["validation"] &= ~in_test
    training = np.flatnonzero(masks["train"])
    masks["train"][training] = trainable(keys[training], keys, masks, test_keys, dropped)


def trainable(
    extra_keys: Keys, keys: Keys, masks: dict[str, Mask], test_keys: Keys | None, dropped: Counter[str]
) -> Mask:
    """A mask over extra training lines: those that are neither a validation line nor a test line."""
    test_keys = keys[masks["test"]] if test_keys is None else test_keys
    kept = np.ones(len(extra_keys), bool)
    for split, held_out in {"test": test_keys, "validation": keys[masks["validation"]]}.items():
        if len(extra_keys) and (leaked := _among(extra_keys, held_out)).any():
            dropped[f"also in the {split} set"] += int(leaked.sum())
            kept &= ~leaked
    return kept


def _lowest_distinct(keys: Keys, size: int | None, name: str) -> Keys:
    ordered = np.sort(keys)
    starts = _run_starts(ordered)
    distinct = int(starts.sum())
    if size is None:
        size = min(_DEFAULT_TEST_SIZE, -(-distinct // 10))
    if size >= distinct:
        raise RecoveryError(
            f"{name} has {distinct:,} distinct usable lines, too few for {size:,} test lines and a "
            "training set. Give a larger corpus, or lower test_size."
        )
    return ordered[starts][:size]


def _run_starts(ordered: Keys) -> Mask:
    starts = np.ones(len(ordered), bool)
    starts[1:] = ordered[1:] != ordered[:-1]
    return starts


def _among(keys: Keys, few: Keys) -> Mask:
    """`np.isin`, which would sort a copy of all the keys, at a fraction of the memory."""
    wanted = set(few.tolist())
    return np.fromiter((key in wanted for key in keys.data.cast("B").cast("Q")), bool, len(keys))


def _shuffled(keys: Keys) -> NDArray[np.intp]:
    """Line indices in a fixed random order, in which the copies of a frequent line are spread out."""
    by_key = np.argsort(keys, kind="stable")
    ranks, position = keys[by_key], np.arange(len(keys), dtype=np.uint64)
    copy_number = position - np.maximum.accumulate(position * _run_starts(ranks))
    # Odd multipliers scatter the keys anew for each copy, and away from their order in the test set.
    ranks *= (2 * copy_number + 1) * np.uint64(0x9E3779B97F4A7C15)
    return by_key[np.argsort(ranks, kind="stable")]
