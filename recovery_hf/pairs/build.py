"""Building a pair dataset from a corpus."""

import hashlib
import logging
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from itertools import chain, compress, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from tqdm import tqdm

from recovery_hf.core.errors import RecoveryError, check_kind, checked_list, checked_path
from recovery_hf.corpora.corpus import Corpus, as_corpus, with_reading
from recovery_hf.corpora.passage import Passage
from recovery_hf.corpora.selection import read_passages
from recovery_hf.corpora.spool import Spool, spooled
from recovery_hf.languages.base import Language
from recovery_hf.pairs.options import Units
from recovery_hf.languages.registry import as_language
from recovery_hf.pairs.assignment import Mask, assign, drop_leaks, line_keys, trainable
from recovery_hf.pairs.dataset import PairDataset, load_pairs
from recovery_hf.pairs.imported import split_pair_file
from recovery_hf.pairs.splits import Splits
from recovery_hf.pairs.store import KIND, Contents, report_caveats, stored_facts, write_dataset
from recovery_hf.pairs.stream import Annotation, Perturber, perturber
from recovery_hf.pairs.table import needed_columns
from recovery_hf.pairs.tokenizing import choose_tokenizer, choose_unit
from recovery_hf.runs.config import build
from recovery_hf.runs.storage import MANIFEST, claim, read_manifest

log = logging.getLogger(__name__)

_SAMPLE_LINES = 200


def build_dataset(
    language: Language | str,
    corpus: Corpus | str | Path,
    out: str | Path,
    splits: Splits = Splits(),
    *,
    test_corpus: Corpus | str | Path | None = None,
    extra_corpora: Sequence[Corpus | str | Path] = (),
    draws: int = 1,
    workers: int = 1,
    wait: bool = False,
    unit: str | None = None,
    tokenizer: str | None = None,
) -> PairDataset:
    """Write the pairs of `corpus` to the folder `out`, unless it holds them already, and open them.

    A `test_corpus` is kept whole and in order. `extra_corpora` add to the training split alone. With
    several `draws`, each line gives that many pairs, side by side in one split. With `wait`, queue behind
    another process that is writing to `out`. `unit` and `tokenizer` are as in `recovery-hf perturb`.
    """
    language, out = as_language(language), checked_path("out", out)
    check_kind("splits", splits, Splits)
    test = None if test_corpus is None else as_corpus(test_corpus)
    extras = [as_corpus(extra) for extra in checked_list("extra_corpora", extra_corpora, object)]
    work: dict[str, Any] = {
        "draws": draws,
        "workers": workers,
        "wait": wait,
        "unit": unit,
        "tokenizer": tokenizer,
    }
    write_pairs(language, as_corpus(corpus), out, splits, test, extras, **work)
    return load_pairs(out)


def write_pairs(
    language: Language,
    corpus: Corpus,
    out: Path,
    splits: Splits,
    test: Corpus | None,
    extras: Sequence[Corpus] = (),
    *,
    draws: int,
    workers: int,
    wait: bool = False,
    unit: str | None = None,
    tokenizer: str | None = None,
    ids: Collection[str] | None = None,
) -> None:
    """`build_dataset` without opening the result, which makes `datasets` cache and map a copy of it.

    With `ids`, the other lines of `corpus` are left out.
    """
    dropped, dropped_test = Counter[str](), Counter[str]()
    digest, annotation = hashlib.sha256(), Annotation(language)
    moves_words = choose_unit(language, unit) == "word"
    with ExitStack() as stack:

        def read(source: Corpus, counts: Counter[str]) -> Iterator[Passage]:
            passages = read_passages(source, counts, treebank_words=moves_words)
            if source is corpus and ids is not None:
                passages = _with_ids(passages, ids, counts)
            for passage in annotation.watch(passages):
                digest.update(f"{passage.text}\n{passage.words or ''}{passage.id}\n".encode())
                yield passage
            digest.update(b"\n")

        lines = stack.enter_context(spooled(read(corpus, dropped)))
        test_lines = None if test is None else stack.enter_context(spooled(read(test, dropped_test)))
        test_keys = None if test_lines is None else line_keys((p.text for p in test_lines), splits.seed)
        keys = line_keys((p.text for p in lines), splits.seed)
        if corpus.id_column is None:
            masks = assign(keys, test_keys, splits, corpus.name, dropped)
        else:
            masks = _assign_by_id(lines, test_lines, splits, corpus.name, dropped)
            drop_leaks(keys, masks, test_keys, dropped)
        extra_lines = stack.enter_context(spooled(p for extra in extras for p in read(extra, dropped)))
        extra_keys = line_keys((p.text for p in extra_lines), splits.seed)
        extra_mask = trainable(extra_keys, keys, masks, test_keys, dropped)
        training_lines = chain(compress(lines, masks["train"]), compress(extra_lines, extra_mask))
        chosen_tokenizer = choose_tokenizer(language, unit, tokenizer, training_lines)
        perturb = stack.enter_context(perturber(language, splits.seed, draws, workers, chosen_tokenizer))
        settings = {
            "language": language.name,
            "language_settings": annotation.settings(),
            "corpus": corpus.name,
            "test_corpus": test and test.name,
            "extra_corpora": [extra.name for extra in extras],
            "corpus_content": digest.hexdigest()[:16],
            "draws": draws,
            **chosen_tokenizer.entry,
            **asdict(splits),
        }
        # A dataset from before trees were stored has no digest of them.
        if annotation.has_trees and (
            not (out / MANIFEST).is_file() or "trees" in read_manifest(out, KIND)["settings"]
        ):
            settings["trees"] = annotation.trees
        finished = stack.enter_context(claim(out, KIND, settings, wait=wait))
        total = sum(int(mask.sum()) for mask in (*masks.values(), extra_mask)) + len(test_lines or ())
        bar = stack.enter_context(
            tqdm(desc=language.name, total=total, unit="line", disable=None, leave=False)
        )
        chosen: dict[str, Iterable[Passage]] = {
            split: compress(lines if mask.any() else (), mask) for split, mask in masks.items()
        }
        chosen["train"] = chain(chosen["train"], compress(extra_lines, extra_mask))
        tables = {split: perturb(_ticking(some, bar), dropped) for split, some in chosen.items()}
        if test_lines is not None:
            tables["test"] = perturb(_ticking(test_lines, bar), dropped_test)
        if not finished:
            facts = {"language": asdict(language.info), "corpus": corpus.name, "synthetic": corpus.synthetic}
            all_dropped = {"dropped": dropped, "dropped_test": dropped_test}
            needed = {"units": chosen_tokenizer.unit != "token", "tree": annotation.has_trees}
            facts |= {"seed": splits.seed, **chosen_tokenizer.entry}
            write_dataset(
                out, tables, settings, all_dropped, [name for name in needed if needed[name]], **facts
            )
        elif not language.built_in and _repeats_itself(language, perturb, lines):
            _refuse_other_pairs(language, out, tables)
    report_caveats(out)


def _with_ids(passages: Iterable[Passage], ids: Collection[str], dropped: Counter[str]) -> Iterator[Passage]:
    for passage in passages:
        if passage.id in ids:
            yield passage
        else:
            dropped["not in every corpus"] += 1


def _assign_by_id(
    lines: Spool, test_lines: Spool | None, splits: Splits, name: str, dropped: Counter[str]
) -> dict[str, Mask]:
    test_keys = None if test_lines is None else line_keys((p.id for p in test_lines), splits.seed)
    return assign(line_keys((p.id for p in lines), splits.seed), test_keys, splits, name, dropped, by_id=True)


def _repeats_itself(language: Language, perturb: Perturber, lines: Iterable[Passage]) -> bool:
    sample = list(islice(lines, _SAMPLE_LINES))
    if list(perturb(sample, Counter())) == list(perturb(sample, Counter())):
        return True
    log.warning(
        "%s draws its chance from outside `rng`, so a change to its rule cannot be noticed.", language.name
    )
    return False


def _refuse_other_pairs(language: Language, out: Path, tables: Mapping[str, Iterable[pa.Table]]) -> None:
    """A user's rule may lean on anything outside its class, so only its pairs show whether it has changed."""
    contents = Contents()
    for split, parts in tables.items():
        for table in parts:
            contents.add(split, table)
    if contents.fingerprint != stored_facts(out)["fingerprint"]:
        raise RecoveryError(
            f"The language {language.name} has changed: it no longer gives the pairs in {out}. "
            "Choose another output folder, or remove this one."
        )


def import_pairs(
    language: Language | str,
    file: str | Path,
    out: str | Path,
    splits: Splits = Splits(),
    *,
    test_file: str | Path | None = None,
    unit: str | None = None,
    tokenizer: str | None = None,
    **reading: Any,
) -> PairDataset:
    """Make a dataset in the folder `out` from a pair file, such as the paper's, and open it.

    `unit` and `tokenizer` encode pairs that come as text. `reading` takes the reading options of
    `Corpus`, such as `encoding`.
    """
    language, out = as_language(language), checked_path("out", out)
    check_kind("splits", splits, Splits)
    test = None if test_file is None else with_reading(test_file, reading)
    units = build(Units, {"unit": unit, "tokenizer": tokenizer})
    imported = split_pair_file(language, with_reading(file, reading), splits, units, test)
    settings = {
        "language": language.name,
        "language_settings": {},
        "corpus": imported.facts["corpus"],
        "corpus_content": Contents.of(imported.tables).fingerprint,
        **asdict(splits),
    }
    with claim(out, KIND, settings) as finished:
        if not finished:
            columns = needed_columns(pa.concat_tables(imported.tables.values()))
            tables = {split: [table] for split, table in imported.tables.items()}
            write_dataset(out, tables, settings, imported.dropped, columns, **imported.facts)
    report_caveats(out)
    return load_pairs(out)


def _ticking(passages: Iterable[Passage], bar: tqdm) -> Iterator[Passage]:
    for passage in passages:
        bar.update()
        yield passage
