"""Perturbing a stream of lines a batch at a time, in order, in one process or several."""

import gc
import hashlib
import json
import logging
import os
import signal
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context, parent_process
from typing import NamedTuple

import pyarrow as pa

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.sentences import has_tree
from recovery_hf.core.tokens import GPT2, Tokenizer
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.corpora.passage import Passage
from recovery_hf.corpora.selection import read_passages, report_dropped
from recovery_hf.corpora.spool import batches
from recovery_hf.languages.base import Language, Rejected
from recovery_hf.languages.plugins import load_plugins
from recovery_hf.languages.trees import TreeLanguage
from recovery_hf.pairs.caveats import Tally, parser_of
from recovery_hf.pairs.perturb import perturb_passages
from recovery_hf.pairs.table import SCHEMA, needed_columns, to_table

log = logging.getLogger(__name__)

_REJECTIONS_SHOWN = 5


class _Batch(NamedTuple):
    table: pa.Table
    rejected: list[tuple[int, str]]


Perturber = Callable[[Iterable[Passage], Counter[str]], Iterator[pa.Table]]


@contextmanager
def perturber(
    language: Language, seed: int, draws: int, workers: int, tokenizer: Tokenizer = GPT2
) -> Iterator[Perturber]:
    """Yield a function from lines to tables of their pairs, which counts the lines that a parser rejects."""
    for name, value, most in ("draws", draws, 10_000), ("workers", workers, 512):
        if not 1 <= value <= most:
            raise RecoveryError(f"{name} must be at least 1 and at most {most:,}, not {value}.")
    job = partial(_perturb, language, seed, draws, tokenizer)
    if workers == 1:
        yield lambda passages, dropped: _tables(map(job, batches(passages)), dropped)
        return
    # Forking would copy the tokenizer's and torch's threads in mid-stride.
    pool = ProcessPoolExecutor(workers, get_context("spawn"), start_worker)
    try:
        yield lambda passages, dropped: _tables(_in_order(pool, job, passages, 2 * workers), dropped)
    except BrokenProcessPool:
        raise RecoveryError(
            "A worker process died, perhaps for lack of memory. Use fewer workers. In a script, "
            'several workers need an `if __name__ == "__main__":` guard.'
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


class Annotation:
    """Counts the lines on their way to a language, by whether they bring all the annotation that it needs."""

    def __init__(self, language: Language) -> None:
        self._language, self._bare, self._lacking = language, 0, 0
        self._trees, self.has_trees = hashlib.sha256(), isinstance(language, TreeLanguage)

    def watch(self, passages: Iterable[Passage]) -> Iterator[Passage]:
        for passage in passages:
            self._bare += passage.words is None
            self._lacking += passage.words is not None and not self._language._suffices(passage.words)
            if passage.words and has_tree(passage.words):
                self.has_trees = True
                self._trees.update(repr([(word.head, word.relation) for word in passage.words]).encode())
            yield passage

    @property
    def trees(self) -> str:
        """A digest of the gold trees."""
        return self._trees.hexdigest()[:16]

    def settings(self) -> dict[str, str]:
        settings = self._language.settings(gold=not (self._bare or self._lacking))
        if self._lacking:
            log.warning(
                "In %d lines, the treebank lacks the features or the tree that %s needs. They come from the "
                "parser %s.",
                *(self._lacking, self._language.name, str(parser_of(settings)).partition("@")[0]),
            )
        return settings


def json_lines(
    language: Language, corpus: Corpus, seed: int, draws: int, workers: int, tokenizer: Tokenizer = GPT2
) -> Iterator[str]:
    """The pairs of a whole corpus, in order, as pieces of JSON Lines."""
    dropped, annotation, tally = Counter[str](), Annotation(language), Tally(language.info)
    with perturber(language, seed, draws, workers, tokenizer) as perturb:
        passages = read_passages(corpus, dropped, treebank_words=tokenizer.unit == "word")
        for table in perturb(annotation.watch(passages), dropped):
            tally.add(table["text"].to_pylist(), table["perturbed"].to_pylist())
            rows = table.select([*SCHEMA.names, *needed_columns(table)]).to_pylist()
            yield "".join(json.dumps(row | tokenizer.entry, ensure_ascii=False) + "\n" for row in rows)
    report_dropped(corpus.name, dropped)
    for caveat in tally.caveats(parser_of(annotation.settings())):
        log.warning(caveat)


def start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    load_plugins()


def _end_with_parent() -> None:
    """A pool's workers would otherwise wait for ever on a parent that was killed."""
    if parent := parent_process():
        parent.join()
        os._exit(1)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A batch's lists all die with it, but so many new ones would set off scans of the whole heap."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def _perturb(
    language: Language, seed: int, draws: int, tokenizer: Tokenizer, passages: list[Passage]
) -> _Batch:
    pairs, rejected = [], []
    outcomes = perturb_passages(language, passages, seed, range(draws), tokenizer)
    for passage, outcome in zip(passages, outcomes, strict=True):
        if isinstance(outcome, Rejected):
            rejected.append((passage.number, outcome.reason))
        else:
            pairs += outcome
    return _Batch(to_table(pairs), rejected)


def _in_order(
    pool: ProcessPoolExecutor, job: Callable[[list[Passage]], _Batch], passages: Iterable[Passage], ahead: int
) -> Iterator[_Batch]:
    """`Executor.map` would read the whole corpus into its queue."""
    pending: deque[Future[_Batch]] = deque()
    for batch in batches(passages):
        pending.append(pool.submit(job, batch))
        if len(pending) >= ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _tables(results: Iterable[_Batch], dropped: Counter[str]) -> Iterator[pa.Table]:
    for table, rejected in results:
        for number, reason in rejected:
            dropped["rejected by the parser"] += 1
            if dropped["rejected by the parser"] <= _REJECTIONS_SHOWN:
                log.warning("Line %d is dropped: %s.", number, reason)
        yield table
