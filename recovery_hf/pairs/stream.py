"""Perturbing a corpus a batch at a time, in one process or several, and trying a rule on a sample first."""

import hashlib
import json
import logging
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice

import pyarrow as pa

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.sentences import has_tree
from recovery_hf.core.tokens import Tokenizer
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.corpora.passage import Passage, batches
from recovery_hf.corpora.selection import read_passages, report_dropped
from recovery_hf.languages.base import Language, Rejected
from recovery_hf.languages.plugins import load_plugins
from recovery_hf.languages.trees import TreeLanguage
from recovery_hf.pairs.options import GO_ON, Units
from recovery_hf.pairs.pair import Pair, to_table
from recovery_hf.pairs.perturb import perturb_passages, why_unchanged
from recovery_hf.pairs.splitting import SAMPLE_LINES, Sources, read_whole, sample_of
from recovery_hf.pairs.tokenizing import choose_units, moves_words, say_chosen, tokenizer_for
from recovery_hf.runs.workers import process_pool

log = logging.getLogger(__name__)

_REJECTIONS_SHOWN = 5
# UTF-8 that was read as Windows-1252, and the sign that a decoder leaves for what it could not read.
_GARBLED = re.compile("[a-z]Ã[\x80-\xbf]|â€|Ð[°-¿][ÐÑ]|\ufffd")
_MOST_GARBLED = 0.02

Perturber = Callable[[Iterable[Passage], Counter[str]], Iterator[pa.Table]]
# A batch's pairs, and the number of each line that the parser rejected, with the reason.
_Batch = tuple[pa.Table, list[tuple[int, str]]]


def json_lines(
    language: Language, corpus: Corpus, units: Units, seed: int, *, draws: int, workers: int, checks: bool
) -> Iterator[str]:
    """The pairs of a whole corpus, in order, as pieces of JSON Lines.

    Unless the corpus names its natural language, none comes before all of it has been read.
    """
    lines: Iterable[Passage]
    if corpus.lang is None:
        lines, dropped, lang = read_whole(Sources(corpus), language, units, None)
        sample = sample_of(lines, len(lines))
    else:
        dropped, lang = Counter[str](), corpus.lang
        rest = read_passages(corpus, dropped, treebank_words=moves_words(language, units, lang))
        sample = list(islice(rest, SAMPLE_LINES))
        lines = chain(sample, rest)
    language = language.for_lang(lang)
    chosen = choose_units(language, lang, units)
    tokenizer, annotation = tokenizer_for(chosen), Annotation(language)
    # Unchanged lines are what such a rule gives, and here the user sees them.
    unchanged = try_rule(language, sample, tokenizer) if checks else None
    with perturber(language, seed, draws, workers, tokenizer) as perturb:
        say_chosen(lang, units, chosen)
        for table in perturb(annotation.watch(lines), dropped):
            rows = (Pair(**cells, tokenizer=tokenizer, lang=lang).row for cells in table.to_pylist())
            yield "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    report_dropped(corpus.name, dropped)
    annotation.report()
    if unchanged:
        log.info("%s", unchanged)


def try_rule(language: Language, sample: Sequence[Passage], tokenizer: Tokenizer) -> str | None:
    """What `why_unchanged` says. Refuses garbled text, and a user's rule that the seed does not fix."""
    garbled = [passage for passage in sample if _GARBLED.search(passage.text)]
    if len(garbled) > _MOST_GARBLED * len(sample):
        raise RecoveryError(
            f"{len(garbled)} of {len(sample)} lines tried hold garbled characters, as in "
            f"{garbled[0].text!r:.80}. The text is, or once was, read in the wrong encoding: check "
            f"--encoding, or find a clean copy. {GO_ON}"
        )
    if not (language.built_in or repeats_itself(language, sample, tokenizer)):
        raise RecoveryError(
            f"The language {language.name} gives other pairs each time, so no seed could make them again. "
            f"Draw all of its chance from the `rng` that it is given. {GO_ON}"
        )
    outcomes = perturb_passages(language, sample, 0, [0], tokenizer)
    return why_unchanged(language, [outcome[0] for outcome in outcomes if not isinstance(outcome, Rejected)])


def repeats_itself(language: Language, sample: Sequence[Passage], tokenizer: Tokenizer) -> bool:
    first, second = (perturb_passages(language, sample, 0, [0], tokenizer) for _ in range(2))
    return first == second


@contextmanager
def perturber(
    language: Language, seed: int, draws: int, workers: int, tokenizer: Tokenizer
) -> Iterator[Perturber]:
    """Yield a function from lines to tables of their pairs, which counts the lines that a parser rejects."""
    for name, value, most in ("draws", draws, 10_000), ("workers", workers, 512):
        if not 1 <= value <= most:
            raise RecoveryError(f"{name} must be at least 1 and at most {most:,}, not {value}.")
    job = partial(_perturb, language, seed, draws, tokenizer)
    if workers == 1:
        yield lambda passages, dropped: _tables(map(job, batches(passages)), dropped)
        return
    with process_pool(workers, load_plugins, "--workers") as pool:
        yield lambda passages, dropped: _tables(_in_order(pool, job, passages, 2 * workers), dropped)


class Annotation:
    """Counts the lines on their way to a language, by whether they bring all the annotation that it needs."""

    def __init__(self, language: Language) -> None:
        self._language = language
        self._plain = self._lacking = 0
        self._trees = hashlib.sha256()
        self.has_trees = isinstance(language, TreeLanguage)

    def add(self, passage: Passage) -> None:
        if passage.words is None:
            self._plain += 1
            return
        if not self._language._suffices(passage.words):
            self._lacking += 1
        if has_tree(passage.words):
            self.has_trees = True
            self._trees.update(repr([(word.head, word.relation) for word in passage.words]).encode())

    def watch(self, passages: Iterable[Passage]) -> Iterator[Passage]:
        for passage in passages:
            self.add(passage)
            yield passage

    @property
    def trees(self) -> str | None:
        """A digest of the gold trees."""
        return self._trees.hexdigest()[:16] if self.has_trees else None

    def settings(self) -> dict[str, str]:
        return self._language.settings(gold=not (self._plain or self._lacking))

    def report(self) -> None:
        if self._lacking:
            message = "In %d lines, the features or the tree that %s needs come from the parser %s."
            parser = self.settings().get("annotation", "").partition("@")[0]
            log.info(message, self._lacking, self._language.name, parser)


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
    return to_table(pairs), rejected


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
