"""From a source's raw lines to the corpus: strip, split, filter, take, and count what is left out."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import accumulate, compress, groupby, islice, pairwise
from pathlib import Path
from typing import Any

import regex
from icu4py.breakers import SentenceBreaker
from numpy.random import default_rng

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.lang import find_lang
from recovery_hf.core.words import is_unspaced
from recovery_hf.corpora.corpus import Corpus, as_corpus
from recovery_hf.corpora.passage import MAX_LINE_CHARACTERS, Passage, Spool, batches, too_long, word_count
from recovery_hf.corpora.prose import checked_cells, paragraphs, without_markup
from recovery_hf.corpora.rows import TEXT_NAMES, Reader, Row, called, find_column
from recovery_hf.corpora.sources import read_rows
from recovery_hf.corpora.streams import shown
from recovery_hf.corpora.treebanks import with_tree_options

log = logging.getLogger(__name__)

# spaCy keeps every word that it has met. Forgetting them after each line is several times slower.
_MOST_WORDS_KEPT = 50_000
_LINE_BREAK = re.compile(r"\r\n?|\n")
_STRAIGHT = str.maketrans("‘’“”", "''\"\"")
# Matched backwards from a sentence's first word. French sets its quotation marks apart with spaces.
_OPENING_MARKS = regex.compile(r"(?r)(?:(?<=\s)[\p{Ps}\p{Pi}¿¡—–]+\s+|[\p{Ps}\p{Pi}])*")
# A quotation that its sentence goes on after: « Quoi ? » dit-il.
_GOES_ON = regex.compile(r"""(?<=["\p{Pi}\p{Pf}—–]\s+)\p{Ll}""")


def read_lines(corpus: Corpus | str | Path, dropped: Counter[str] | None = None) -> Iterator[str]:
    """The stripped lines of `corpus`, in order. Lines left out are counted in `dropped`, by reason."""
    return (passage.text for passage in read_passages(as_corpus(corpus), dropped))


def read_passages(
    corpus: Corpus, dropped: Counter[str] | None = None, *, treebank_words: bool = False
) -> Iterator[Passage]:
    """The lines of `corpus`. Those left out are counted in `dropped`, or else reported at the end.

    With `treebank_words`, a line also passes `min_words` by its gold words, punctuation included.
    """
    counts = Counter[str]() if dropped is None else dropped
    columns = TEXT_NAMES if corpus.column is None else (str(corpus.column),)
    ids = () if corpus.id_column is None else (str(corpus.id_column),)
    rows = read_rows(Reader(corpus, (*columns, *ids), held=False, dropped=counts))
    passages = _lines(rows, corpus, counts)
    if corpus.sentences:
        passages = split_sentences(passages, corpus.lang)
    if corpus.straight_quotes:
        passages = map(_with_straight_quotes, passages)
    passages = _of_length(passages, corpus, counts, treebank_words)
    if corpus.function_heads or not corpus.punctuation:
        passages = with_tree_options(passages, corpus, counts)
    passages = islice(passages, corpus.first)
    if corpus.sample is not None:
        passages = _sample(Spool(passages), corpus.name, corpus.sample, corpus.sample_seed, counts)
    kept = 0
    for passage in passages:
        kept += 1
        yield passage
    if not kept:
        why = f" Dropped: {describe_dropped(counts)}." if counts.total() else ""
        filtered = any(reason.endswith(" words") for reason in counts)
        hint = " Change --min-words or --max-words." if filtered else ""
        raise RecoveryError(f"The corpus {shown(corpus.source)} is empty: it has no usable line.{why}{hint}")
    if corpus.first is not None and kept < corpus.first and corpus.sample is None:
        log.warning("%s has only %d of the %d lines asked for.", corpus.name, kept, corpus.first)
    if dropped is None:
        report_dropped(corpus.name, counts)


def describe_dropped(dropped: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in dropped.items() if count)


def report_dropped(name: str, dropped: Mapping[str, int]) -> None:
    if any(dropped.values()):
        log.info("Lines dropped from %s: %s.", name, describe_dropped(dropped))


def row_passages(
    rows: Iterable[Row],
    column: str | int | None,
    dropped: Counter[str] | None,
    id_column: str | int | None = None,
) -> Iterator[Passage]:
    """The text of each row. A file's first row with columns settles which of them holds it.

    A row that lacks its text is counted in `dropped`, or without that is kept as a blank line.
    """
    keys: dict[str, str] = {}
    for row in rows:
        value = row.value
        if isinstance(value, dict):
            key = keys[row.source] = keys.get(row.source) or find_column(value, column, row.source)
            found = [key] if key in value else called(value, key)
            if not found:
                raise row.error(f"has no key {key!r}, which earlier rows have.")
            value = value[found[0]]
            if value is None and dropped is not None and any(row.value.values()):
                dropped["with no text cell"] += 1
                continue
        elif type(value) is list:
            raise row.error("is a list. If this is a file of pairs, use `recovery-hf import-pairs`.")
        if not isinstance(value, Passage | str | None):
            raise row.error(f"holds {value!r:.40} where text should be. Choose with --column.")
        passage = value if isinstance(value, Passage) else Passage(row.checked(value or ""), row.number)
        has_id = id_column is not None and passage.text.strip()
        yield passage._replace(id=_id_of(row, str(id_column))) if has_id else passage


def _id_of(row: Row, column: str) -> str:
    if not isinstance(row.value, dict):
        raise row.error("has no columns, so --id-column does not apply. Give a table.")
    cell = row.value[find_column(row.value, column, row.source, "--id-column")]
    if not isinstance(cell, str | int) or not str(cell).strip():
        raise row.error(f"has no id under {column!r}: {cell!r:.40}.")
    return row.checked(str(cell).strip())


def _lines(rows: Iterable[Row], corpus: Corpus, dropped: Counter[str]) -> Iterator[Passage]:
    files = groupby(rows, key=lambda row: (row.source, isinstance(row.value, Passage)))
    for (name, is_annotated), of_one_file in files:
        lines = _split_cells(row_passages(of_one_file, corpus.column, dropped, corpus.id_column), corpus)
        if corpus.format is None and not (corpus.synthetic or is_annotated):
            lines = without_markup(lines if corpus.paragraphs else checked_cells(lines, name), dropped)
        for text, number, words, line_id in lines:
            if text.strip():
                yield Passage(text.strip(), number, words, line_id)
            else:
                dropped["blank"] += 1


def _split_cells(passages: Iterable[Passage], corpus: Corpus) -> Iterator[Passage]:
    """A table's cell may hold a whole document."""
    for text, number, words, line_id in passages:
        lines = _LINE_BREAK.split(text.strip())
        if corpus.paragraphs and len(lines) > 1:
            lines = [line for _, line in paragraphs(enumerate(lines, 1), f"row {number:,} of {corpus.name}")]
        for line in lines:
            if len(line) > MAX_LINE_CHARACTERS:
                raise too_long(corpus.name, number)
            yield Passage(line, number, words, line_id)


def split_sentences(passages: Iterable[Passage], lang: str | None) -> Iterator[Passage]:
    """With no `lang`, each batch of lines shows its own. A treebank's lines are sentences already."""
    for batch in batches(passages):
        batch_lang = lang or find_lang(passage.text for passage in batch)
        for passage in batch:
            cuts = _cuts(passage.text, batch_lang) if passage.words is None else (0, len(passage.text))
            for start, end in pairwise(cuts):
                sentence = passage.text[start:end].strip()
                if sentence:
                    yield passage._replace(text=sentence)


@cache
def _splitter(lang: str) -> Any:
    """Rules rather than a parser: they are quick, and the same for every user."""
    import spacy

    # spaCy's tokenizers for these five need other packages, or cut a line of Latin script into letters.
    has_rules = lang not in ("ja", "ko", "th", "vi", "zh") and find_spec(f"spacy.lang.{lang}")
    splitter = spacy.blank(lang if has_rules else "en")
    splitter.add_pipe("sentencizer")
    return splitter


# A study reads its corpus once for each size, and splitting takes ten times as long as all the rest.
@lru_cache(maxsize=100_000)
def _cuts(text: str, lang: str) -> tuple[int, ...]:
    text = re.sub("[\xa0\u202f]", " ", text)
    if is_unspaced(text):
        starts = list(accumulate(map(len, SentenceBreaker(text, "und"))))[:-1]
    else:
        if len(_splitter(lang).vocab) > _MOST_WORDS_KEPT:
            _splitter.cache_clear()
        starts = [text.rfind(" ", 0, sentence.start_char) + 1 for sentence in _splitter(lang)(text).sents]
    cuts = {0, len(text)}
    for start in starts:
        if lang != "en" and _GOES_ON.match(text, start):
            continue
        before = text[: _OPENING_MARKS.match(text, 0, start).start()]
        # A straight quotation mark opens if it has no partner before it.
        if before.endswith((' " ', '"')) and before.count('"') % 2:
            before = before.rstrip()[:-1]
        cuts.add(len(before))
    return tuple(sorted(cuts))


def _with_straight_quotes(passage: Passage) -> Passage:
    if passage.words is not None:
        raise RecoveryError("A treebank's text must match its words. Leave out --straight-quotes.")
    return passage._replace(text=passage.text.translate(_STRAIGHT))


def _of_length(
    passages: Iterable[Passage], corpus: Corpus, dropped: Counter[str], treebank_words: bool
) -> Iterator[Passage]:
    for passage in passages:
        words, gold_words = word_count(passage.text), len(passage.words or ()) if treebank_words else 0
        if max(words, gold_words) < corpus.min_words:
            dropped[f"under {corpus.min_words} words"] += 1
        elif corpus.max_words is not None and words > corpus.max_words:
            dropped[f"over {corpus.max_words} words"] += 1
        else:
            yield passage


def _sample(lines: Spool, name: str, size: int, seed: int, dropped: Counter[str]) -> Iterator[Passage]:
    if 0 < len(lines) < size:
        raise RecoveryError(
            f"{name} has {len(lines):,} usable lines, too few for a sample of {size:,}. Lower --sample."
        )
    if len(lines) > size:
        dropped["outside the sample"] += len(lines) - size
    return compress(lines, default_rng(seed).permutation(len(lines)) < size)
