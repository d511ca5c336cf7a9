"""Reading a corpus whole, and deciding each line's split by a seeded hash of its text.

So splits are the same for every language and for any order of the lines. Copies of a line stay together,
also where they differ in spacing, case, quotation marks or Unicode form. The lines wait on disk, and only
their hashes, 16 bytes a line, are held in memory.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.lang import find_lang
from recovery_hf.corpora.corpus import STDIN, Corpus
from recovery_hf.corpora.passage import Passage, Spool
from recovery_hf.corpora.selection import read_passages
from recovery_hf.languages.base import Language
from recovery_hf.pairs.options import Splits, Units
from recovery_hf.pairs.tokenizing import folded, moves_words

SAMPLE_LINES = 200
_DEFAULT_TEST_SIZE = 1000

Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]


class Keys(NamedTuple):
    """For each line, a hash of its text, and one that its near-copies share."""

    exact: Hashes
    folded: Hashes


@dataclass(frozen=True)
class Sources:
    """What a dataset is made of. `extras` only add to training. With `ids`, `corpus` keeps no other lines.

    With `may_be_smaller`, the splits' `train_size` is only an upper limit.
    """

    corpus: Corpus
    splits: Splits = Splits()
    test: Corpus | None = None
    extras: Sequence[Corpus] = ()
    ids: Collection[str] | None = None
    may_be_smaller: bool = False


@dataclass(frozen=True)
class SplitLines:
    """`parts` has the lines of each source, in the order of reading, with a mask for each of its splits."""

    lang: str
    by_word: bool
    parts: list[tuple[Spool, dict[str, Mask]]]
    dropped: Counter[str]
    dropped_test: Counter[str]

    def lines(self, split: str) -> Iterator[Passage]:
        for lines, masks in self.parts:
            if split in masks:
                yield from compress(lines, masks[split])

    def count(self, split: str) -> int:
        return sum(int(masks[split].sum()) for _, masks in self.parts if split in masks)

    def sample(self) -> list[Passage]:
        return sample_of(self.lines("train"), self.count("train"))


def sample_of(lines: Iterable[Passage], count: int) -> list[Passage]:
    """Some of the `count` lines, from all over, and the same ones each time."""
    chosen = set(np.random.default_rng(0).choice(count, min(count, SAMPLE_LINES), replace=False).tolist())
    return [line for index, line in enumerate(lines) if index in chosen]


def read_whole(
    sources: Sources, language: Language, units: Units, lang: str | None
) -> tuple[Spool, Counter[str], str]:
    """The corpus's lines, the counts of those left out, and the natural language.

    Where words move, a treebank's words count toward `min_words`. That is known only once the natural
    language is, so such a treebank is read again, unless it came through a pipe.
    """
    corpus, dropped = sources.corpus, Counter[str]()
    if corpus.synthetic:
        lang = lang or "en"
    by_word = moves_words(language, units, lang or "en")
    passages = read_passages(corpus, dropped, treebank_words=by_word)
    lines = Spool(passages if sources.ids is None else _with_ids(passages, sources.ids, dropped))
    lang = lang or find_lang(passage.text for passage in lines)
    if moves_words(language, units, lang) != by_word and any(passage.words for passage in lines):
        is_pipe = corpus.source == STDIN or Path(corpus.source).is_fifo()
        if not is_pipe:
            return read_whole(sources, language, units, lang)
    return lines, dropped, lang


def read_splits(sources: Sources, language: Language, units: Units, lang: str | None) -> SplitLines:
    corpus, splits, by_id = sources.corpus, sources.splits, sources.corpus.id_column is not None
    is_lang_given = lang is not None
    lines, dropped, lang = read_whole(sources, language, units, lang)
    by_word, dropped_test = moves_words(language, units, lang), Counter[str]()

    def read(source: Corpus, counts: Counter[str]) -> tuple[Spool, Keys]:
        passages = Spool(read_passages(source, counts, treebank_words=by_word))
        return passages, line_keys((passage.text for passage in passages), splits.seed)

    keys = line_keys((passage.text for passage in lines), splits.seed)
    deciding = _id_keys(lines, splits.seed) if by_id else keys
    if sources.test is None:
        masks = assign(deciding, None, splits, corpus.name, dropped, by_id, sources.may_be_smaller)
        parts, held_out = [(lines, masks)], {"test": keys.folded[masks["test"]]}
    else:
        test, test_keys = read(sources.test, dropped_test)
        # A few lines are too little to judge by.
        test_lang = lang if is_lang_given or len(test) < 20 else find_lang(line.text for line in test)
        if test_lang != lang:
            raise RecoveryError(
                f"{corpus.name} seems to be in `{lang}`, and its test corpus in `{test_lang}`. "
                "Check the two, or give --lang to treat both as one natural language."
            )
        deciding_test = _id_keys(test, splits.seed) if by_id else test_keys
        masks = assign(deciding, deciding_test, splits, corpus.name, dropped, by_id, sources.may_be_smaller)
        parts = [(lines, masks), (test, {"test": np.ones(len(test), bool)})]
        held_out = {"test": test_keys.folded}
    # Where ids made the masks, one text may lie in two splits. It stays in the one that is held out.
    masks["validation"] = _without(keys, masks["validation"], held_out, dropped)
    held_out["validation"] = keys.folded[masks["validation"]]
    masks["train"] = _without(keys, masks["train"], held_out, dropped)
    for extra in sources.extras:
        more, more_keys = read(extra, dropped)
        parts.append((more, {"train": _without(more_keys, np.ones(len(more), bool), held_out, dropped)}))
    return SplitLines(lang, by_word, parts, dropped, dropped_test)


def line_keys(texts: Iterable[str], seed: int) -> Keys:
    exact, near = bytearray(), bytearray()
    for text in texts:
        exact += hashlib.sha256(f"{seed}\n{text}".encode()).digest()[:8]
        near += hashlib.sha256(folded(text)).digest()[:8]
    return Keys(np.frombuffer(exact, "<u8"), np.frombuffer(near, "<u8"))


def assign(
    keys: Keys,
    test_keys: Keys | None,
    splits: Splits,
    name: str,
    dropped: Counter[str],
    by_id: bool = False,
    may_be_smaller: bool = False,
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
        if available < splits.train_size and not may_be_smaller:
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
        size = min(_DEFAULT_TEST_SIZE, math.ceil(distinct / 10))
    if size >= distinct:
        raise RecoveryError(
            f"{name} has {distinct:,} distinct usable lines, too few for {size:,} test lines and a "
            "training set. Give a larger corpus, or lower test_size."
        )
    return ordered[starts][:size]


def _run_starts(ordered: Hashes) -> Mask:
    """With this, a sort does the work of `np.unique` in half its time and memory."""
    starts = np.ones(len(ordered), bool)
    starts[1:] = ordered[1:] != ordered[:-1]
    return starts


def _among(keys: Hashes, few: Hashes) -> Mask:
    """`np.isin`, which would sort a copy of all the keys, at a fraction of the memory."""
    return pc.is_in(keys, pa.array(few)).to_numpy(zero_copy_only=False)


def _shuffled(keys: Hashes) -> NDArray[np.intp]:
    """Line indices in a fixed random order, in which the copies of a frequent line are spread out."""
    by_key = np.argsort(keys, kind="stable")
    ranks = keys[by_key]
    copy_number = (np.arange(len(ranks)) - np.searchsorted(ranks, ranks)).astype(np.uint64)
    # Odd multipliers scatter the keys anew for each copy, and away from their order in the test set.
    ranks *= (2 * copy_number + 1) * np.uint64(0x9E3779B97F4A7C15)
    return by_key[np.argsort(ranks, kind="stable")]
