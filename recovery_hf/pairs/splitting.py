"""Reading a corpus whole, and deciding each line's split by a seeded hash of its text.

So splits are the same for every language and for any order of the lines. Copies of a line stay together,
also where they differ in spacing, case, quotation marks or Unicode form. The lines wait on disk, and only
their hashes, 16 bytes a line, are held in memory.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.lang import find_lang
from recovery_hf.corpora.corpus import STDIN, Corpus
from recovery_hf.corpora.passage import Passage, Spool, spooled
from recovery_hf.corpora.selection import read_passages
from recovery_hf.pairs.options import Splits
from recovery_hf.pairs.tokenizing import folded

SAMPLE_LINES = 200
_DEFAULT_TEST_SIZE = 1000

Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]


class Keys(NamedTuple):
    """For each line, a hash of its text, and one that its near-copies share."""

    exact: Hashes
    folded: Hashes


@dataclass(frozen=True)
class SplitLines:
    """`parts` gives each split as masks over the `sources`, which are in the order that they were read."""

    lang: str
    sources: list[Spool]
    parts: dict[str, list[tuple[Spool, Mask]]]
    dropped: Counter[str]
    dropped_test: Counter[str]

    def lines(self, split: str) -> Iterator[Passage]:
        return chain.from_iterable(compress(lines, mask) for lines, mask in self.parts[split] if mask.any())

    def count(self, split: str) -> int:
        return sum(int(mask.sum()) for _, mask in self.parts[split])

    def sample(self) -> list[Passage]:
        return sample_of(self.lines("train"), self.count("train"))


def sample_of(lines: Iterable[Passage], count: int) -> list[Passage]:
    """Some of the `count` lines, from all over, and the same ones each time."""
    chosen = set(np.random.default_rng(0).choice(count, min(count, SAMPLE_LINES), replace=False).tolist())
    return [line for index, line in enumerate(lines) if index in chosen]


def read_whole(
    stack: ExitStack,
    corpus: Corpus,
    moves_words: Callable[[str], bool],
    lang: str | None = None,
    ids: Collection[str] | None = None,
) -> tuple[Spool, Counter[str], str]:
    """The lines, the counts of those left out, and the natural language. The lines last as long as `stack`.

    Where words move, a treebank's words count toward `min_words`. That is known only once the natural
    language is, so such a treebank is read again, unless it came through a pipe.
    """

    def read(treebank_words: bool) -> tuple[Spool, Counter[str]]:
        dropped = Counter[str]()
        passages = read_passages(corpus, dropped, treebank_words=treebank_words)
        if ids is not None:
            passages = _with_ids(passages, ids, dropped)
        return stack.enter_context(spooled(passages)), dropped

    lang = "en" if corpus.synthetic and lang is None else lang
    assumed = moves_words(lang or "en")
    lines, dropped = read(assumed)
    lang = lang or find_lang(passage.text for passage in lines)
    if moves_words(lang) != assumed and any(passage.words for passage in lines):
        is_pipe = corpus.source == STDIN or Path(corpus.source).is_fifo()
        if not is_pipe:
            lines, dropped = read(moves_words(lang))
    return lines, dropped, lang


def read_splits(
    stack: ExitStack,
    corpus: Corpus,
    splits: Splits,
    test: Corpus | None,
    extras: Sequence[Corpus],
    *,
    moves_words: Callable[[str], bool],
    lang: str | None,
    ids: Collection[str] | None,
) -> SplitLines:
    """With `ids`, the other lines of `corpus` are left out. `extras` add to the training split alone."""
    lines, dropped, lang = read_whole(stack, corpus, moves_words, lang, ids)

    def read(source: Corpus, counts: Counter[str]) -> Spool:
        return stack.enter_context(spooled(read_passages(source, counts, treebank_words=moves_words(lang))))

    def keys_of(passages: Spool) -> Keys:
        return line_keys((passage.text for passage in passages), splits.seed)

    dropped_test = Counter[str]()
    test_lines = None if test is None else read(test, dropped_test)
    keys, test_keys = keys_of(lines), None if test_lines is None else keys_of(test_lines)
    if corpus.id_column is None:
        masks = assign(keys, test_keys, splits, corpus.name, dropped)
    else:
        test_ids = None if test_lines is None else _id_keys(test_lines, splits.seed)
        masks = assign(_id_keys(lines, splits.seed), test_ids, splits, corpus.name, dropped, by_id=True)
    held_out = {"test": keys.folded[masks["test"]] if test_keys is None else test_keys.folded}
    # Where ids made the masks, one text may lie in two splits. It stays in the one that is held out.
    if corpus.id_column is not None:
        masks["validation"] = _without(keys, masks["validation"], held_out, dropped)
    held_out["validation"] = keys.folded[masks["validation"]]
    if corpus.id_column is not None:
        masks["train"] = _without(keys, masks["train"], held_out, dropped)
    sources, parts = [lines], {split: [(lines, mask)] for split, mask in masks.items()}
    if test_lines is not None:
        sources.append(test_lines)
        parts["test"] = [(test_lines, np.ones(len(test_lines), bool))]
    for extra in extras:
        more = read(extra, dropped)
        sources.append(more)
        parts["train"].append((more, _without(keys_of(more), np.ones(len(more), bool), held_out, dropped)))
    return SplitLines(lang, sources, parts, dropped, dropped_test)


def line_keys(texts: Iterable[str], seed: int) -> Keys:
    exact, near = bytearray(), bytearray()
    for text in texts:
        exact += hashlib.sha256(f"{seed}\n{text}".encode()).digest()[:8]
        near += hashlib.sha256(folded(text)).digest()[:8]
    return Keys(np.frombuffer(exact, "<u8"), np.frombuffer(near, "<u8"))


def assign(
    keys: Keys, test_keys: Keys | None, splits: Splits, name: str, dropped: Counter[str], by_id: bool = False
) -> dict[str, Mask]:
    """A mask over the corpus's lines for each split. With `test_keys`, the test lines lie elsewhere.

    Keys `by_id` are shared by different lines, so the test set takes all the lines of a key, not one.
    """
    if test_keys is not None and splits.test_size is not None:
        raise RecoveryError("A separate test set is kept whole. Give it or test_size, not both.")
    ranks, masks = _least_among_copies(keys), {}
    if test_keys is None:
        pool = ~_among(ranks, _lowest_distinct(ranks, splits.test_size, name))
        copies = np.flatnonzero(~pool & (keys.exact == ranks))
        if not by_id:
            copies = copies[np.unique(ranks[copies], return_index=True)[1]]
        masks["test"] = np.zeros(len(ranks), bool)
        masks["test"][copies] = True
        leaked = len(ranks) - int(pool.sum()) - len(copies)
    else:
        pool = ~_among(keys.folded, test_keys.folded)
        leaked = len(ranks) - int(pool.sum())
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
            pool[np.flatnonzero(pool)[_shuffled(ranks[pool])[splits.train_size :]]] = False
    # The low half of the hash is independent of its order, which chose the test lines.
    held_out = ranks.astype(np.uint32) < splits.validation_share * 2**32
    if not (pool & ~held_out).any():
        raise RecoveryError(
            f"No line of {name} is left for training once the test and validation lines are set aside. "
            "Give a larger corpus, or a test corpus that differs from it."
        )
    return {"train": pool & ~held_out, "validation": pool & held_out} | masks


def _with_ids(passages: Iterable[Passage], ids: Collection[str], dropped: Counter[str]) -> Iterator[Passage]:
    for passage in passages:
        if passage.id in ids:
            yield passage
        else:
            dropped["not in every corpus"] += 1


def _id_keys(lines: Spool, seed: int) -> Keys:
    exact = line_keys((passage.id for passage in lines), seed).exact
    return Keys(exact, exact)


def _without(keys: Keys, mask: Mask, held_out: dict[str, Hashes], dropped: Counter[str]) -> Mask:
    for split, hashes in held_out.items():
        leaked = mask & _among(keys.folded, hashes)
        if leaked.any():
            dropped[f"also in the {split} set"] += int(leaked.sum())
        mask = mask & ~leaked
    return mask


def _least_among_copies(keys: Keys) -> Hashes:
    """For each line, the least exact hash of its near-copies. So a line that has none keeps its own."""
    by_class = np.argsort(keys.folded)
    starts = np.flatnonzero(_run_starts(keys.folded[by_class]))
    least = np.minimum.reduceat(keys.exact[by_class], starts)
    ranks = np.empty_like(keys.exact)
    ranks[by_class] = np.repeat(least, np.diff(starts, append=len(ranks)))
    return ranks


def _lowest_distinct(keys: Hashes, size: int | None, name: str) -> Hashes:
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


def _run_starts(ordered: Hashes) -> Mask:
    starts = np.ones(len(ordered), bool)
    starts[1:] = ordered[1:] != ordered[:-1]
    return starts


def _among(keys: Hashes, few: Hashes) -> Mask:
    """`np.isin`, which would sort a copy of all the keys, at a fraction of the memory."""
    wanted = set(few.tolist())
    return np.fromiter((key in wanted for key in keys.data.cast("B").cast("Q")), bool, len(keys))


def _shuffled(keys: Hashes) -> NDArray[np.intp]:
    """Line indices in a fixed random order, in which the copies of a frequent line are spread out."""
    by_key = np.argsort(keys, kind="stable")
    ranks, position = keys[by_key], np.arange(len(keys), dtype=np.uint64)
    copy_number = position - np.maximum.accumulate(position * _run_starts(ranks))
    # Odd multipliers scatter the keys anew for each copy, and away from their order in the test set.
    ranks *= (2 * copy_number + 1) * np.uint64(0x9E3779B97F4A7C15)
    return by_key[np.argsort(ranks, kind="stable")]
