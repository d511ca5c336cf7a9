"""Minimal pairs: does a causal LM prefer a grammatical sentence to a nearly equal ungrammatical one?"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, islice
from pathlib import Path

import numpy as np
from scipy import stats
from tqdm import tqdm

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.corpus import Corpus, as_corpus
from recovery_hf.corpora.passage import MAX_LINE_CHARACTERS, Passage, Spool, too_long
from recovery_hf.corpora.rows import Reader, Row, called, find_column
from recovery_hf.corpora.sources import read_rows
from recovery_hf.languages.base import MARKER, Language, Rejected
from recovery_hf.pairs.pair import Pair, perturbed_units, source_units
from recovery_hf.scoring.config import PairColumns, Probing
from recovery_hf.scoring.probe import Probe, open_probe

File = Corpus | str | Path
# The outcomes of a pair that was scored. Any other is the reason why it was dropped.
RIGHT, WRONG, TIE = "right", "wrong", "tie"
_NAMES = {
    "good": ("sentence_good", "good", "good_sentence", "grammatical", "acceptable"),
    "bad": ("sentence_bad", "bad", "bad_sentence", "ungrammatical", "unacceptable"),
    "group": ("UID", "group", "paradigm", "phenomenon"),
}
_PAIRS_AT_ONCE = 2000


@dataclass(frozen=True)
class Accuracy:
    """The share of `n` pairs that are right, with Wilson's 95% interval. `ties` are among them, as misses."""

    accuracy: float | None
    ci_low: float | None
    ci_high: float | None
    n: int
    ties: int
    dropped: int
    why_dropped: dict[str, int]


@dataclass(frozen=True)
class MinimalPairs(Accuracy):
    """Over all pairs, and for each of the `groups`."""

    groups: dict[str, Accuracy]
    signature: str


def minimal_pairs(
    model: str | Path,
    files: File | Iterable[File],
    language: Language | str | None = None,
    options: Probing = Probing(),
    columns: PairColumns = PairColumns(),
) -> MinimalPairs:
    """A pair is right if its grammatical sentence has the higher total log probability.

    Under a `language`, both sentences take the same perturbation. A base model's own language is the default.
    """
    sentences = read_minimal_pairs(files, columns)
    probe = open_probe(model, language, options, sentences)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for group, outcome in outcomes(probe, sentences):
        counts[group][outcome] += 1
    groups = {group: _accuracy(counted) for group, counted in counts.items()}
    overall = _accuracy(sum(counts.values(), Counter()))
    return MinimalPairs(**vars(overall), groups=groups, signature=probe.signature)


def _accuracy(counts: Counter[str]) -> Accuracy:
    dropped = {reason: count for reason, count in counts.items() if reason not in (RIGHT, WRONG, TIE)}
    n, accuracy, low, high = counts.total() - sum(dropped.values()), None, None, None
    if n:
        accuracy = counts[RIGHT] / n
        low, high = map(float, stats.binomtest(counts[RIGHT], n).proportion_ci(method="wilson"))
    return Accuracy(accuracy, low, high, n, ties=counts[TIE], dropped=counts.total() - n, why_dropped=dropped)


def read_minimal_pairs(files: File | Iterable[File], columns: PairColumns = PairColumns()) -> Spool:
    """Each pair's grammatical sentence and then its other, with their group as their `id`."""
    listed = files if isinstance(files, Iterable) and not isinstance(files, str) else [files]
    sentences = Spool(sentence for file in listed for sentence in _sentences(as_corpus(file), columns))
    if not sentences:
        raise RecoveryError("There are no minimal pairs to score: the files are empty.")
    return sentences


def _sentences(corpus: Corpus, columns: PairColumns) -> Iterator[Passage]:
    asked = {"good": columns.good_column, "bad": columns.bad_column, "group": columns.group_column}
    names = [str(name) for kind, column in asked.items() for name in ([column] if column else _NAMES[kind])]
    for row in read_rows(Reader(corpus, tuple(names), table=True, held=False)):
        if row.value is None:
            continue
        if not isinstance(row.value, dict):
            raise row.error("has no columns. Minimal pairs need a table, or JSON Lines with keys.")
        has_group = asked["group"] or called(row.value, *_NAMES["group"])
        group = _cell(row, "group", asked["group"]) if has_group else Corpus(row.source).name
        for kind in ("good", "bad"):
            yield Passage(_cell(row, kind, asked[kind]), row.number, id=group)


def _cell(row: Row, kind: str, column: str | int | None) -> str:
    column = column or next((name for name in _NAMES[kind] if called(row.value, name)), _NAMES[kind][0])
    cell = row.value[find_column(row.value, column, row.source, f"--{kind}-column")]
    if kind == "group":
        return row.checked(str("" if cell is None else cell).strip())
    if not isinstance(cell, str) or not cell.strip():
        raise row.error(f"has no sentence under {column!r}: {cell!r:.40}.")
    if len(cell) > MAX_LINE_CHARACTERS:
        raise too_long(row.source, row.number)
    return row.checked(cell.strip())


def outcomes(probe: Probe, sentences: Spool) -> Iterator[tuple[str, str]]:
    """Each pair's group and outcome."""
    waiting = iter(sentences)
    with tqdm(total=len(sentences) // 2, desc="Scoring", unit="pair", leave=False, disable=None) as bar:
        for batch in iter(lambda: list(islice(waiting, 2 * _PAIRS_AT_ONCE)), []):
            perturbed = probe.perturbed(batch, seeded_by=[good.text for good in batch[::2] for _ in range(2)])
            pairs = [
                _alike(probe.language, *both) for both in zip(perturbed[::2], perturbed[1::2], strict=True)
            ]
            bits = iter(probe.bits([ids for pair in pairs if not isinstance(pair, str) for ids in pair]))
            for sentence, pair in zip(batch[::2], pairs, strict=True):
                yield sentence.id, pair if isinstance(pair, str) else _outcome(next(bits), next(bits))
            bar.update(len(pairs))


def _outcome(good: np.ndarray | None, bad: np.ndarray | None) -> str:
    if good is None or bad is None:
        return "too long for the model"
    if good.sum() == bad.sum():
        return TIE
    return RIGHT if good.sum() < bad.sum() else WRONG


def _alike(language: Language | None, good: Pair | Rejected, bad: Pair | Rejected) -> list[list[int]] | str:
    """The ids of both sentences under one perturbation, or why there is none."""
    if isinstance(good, Rejected) or isinstance(bad, Rejected):
        return "rejected by the parser"
    if language is None:
        return [good.ids, bad.ids]
    if not language.permutes_ids:
        # A rule that rewrites words has no order to copy. It has read each sentence, with the same draws.
        shapes = {(len(pair.text.split()), (pair.order or []).count(MARKER)) for pair in (good, bad)}
        return [good.perturbed_ids, bad.perturbed_ids] if len(shapes) == 1 else "unequal in words or markers"
    good_units, bad_units = source_units(good), source_units(bad)
    if len(good_units) != len(bad_units):
        return f"unequal in {good.tokenizer.unit}s"
    # The ungrammatical sentence takes the other's order, whatever a parser made of it.
    twins = dict(zip(accumulate(map(len, good_units), initial=0), bad_units, strict=False))
    ids, place = list[int](), 0
    for unit in perturbed_units(good):
        ids += twins.get((good.order or [])[place], unit)
        place += len(unit)
    return [good.perturbed_ids, ids]
