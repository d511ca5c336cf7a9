"""Building a pair dataset from a corpus or a pair file, and telling beforehand whether that will work."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import fmean

import pyarrow as pa
from tqdm import tqdm

from recovery_hf.core.errors import RecoveryError, check_kind, checked_list, checked_path
from recovery_hf.core.sentences import has_tree
from recovery_hf.core.tokens import GPT2, tokenizer_of
from recovery_hf.core.units import units_of
from recovery_hf.corpora.corpus import Corpus, Format, as_corpus
from recovery_hf.corpora.passage import Passage
from recovery_hf.corpora.selection import report_dropped
from recovery_hf.languages.base import Language
from recovery_hf.languages.registry import as_language
from recovery_hf.pairs.dataset import (
    KIND,
    PairDataset,
    load_pairs,
    stored_facts,
    with_contents,
    write_dataset,
)
from recovery_hf.pairs.imported import split_pair_file
from recovery_hf.pairs.options import GO_ON, SPLITS, Splits, Units
from recovery_hf.pairs.splitting import Sources, SplitLines, read_splits
from recovery_hf.pairs.stream import Annotation, Perturber, perturber, repeats_itself, try_rule
from recovery_hf.pairs.tokenizing import choose_units, moves_words, say_chosen, tokenizer_for, trained_size
from recovery_hf.runs.config import build
from recovery_hf.runs.storage import begun, claim, is_finished, refuse_occupied


@dataclass(frozen=True)
class Survey:
    """What a corpus is like, in any language. `sample` holds training lines from all over it.

    `tokens` is about the mean length of a training line, under the default tokenizer.
    """

    lang: str
    lines: dict[str, int]
    tokens: float
    has_trees: bool
    sample: list[Passage]
    read: SplitLines


def survey(sources: Sources, units: Units = Units()) -> Survey:
    """Read and split a corpus as `write_pairs` would, with no parser, and store nothing."""
    read = read_splits(sources, as_language("no-shuffle"), units, sources.corpus.lang)
    sample = read.sample()
    has_trees = any(has_tree(passage.words) for lines, _ in read.parts for passage in lines)
    if read.lang == "en":
        lengths = [len(GPT2.encode(passage.text)) for passage in sample]
    else:
        lengths = [len(units_of(passage.text, "word", passage.words)) for passage in sample]
    counts = {split: read.count(split) for split in SPLITS}
    return Survey(read.lang, counts, fmean(lengths), has_trees, sample, read)


def try_language(language: Language, survey: Survey, units: Units, *, checks: bool = True) -> None:
    """Raise whatever building the dataset would refuse. It loads the language's parser, if one is needed."""
    language = language.for_lang(survey.lang)
    annotation = Annotation(language)
    for passage in survey.sample:
        annotation.add(passage)
    annotation.settings()
    _try(language, survey.sample, choose_units(language, survey.lang, units, own_tokenizer=True), checks)


def _try(language: Language, sample: Sequence[Passage], units: Units, checks: bool) -> None:
    # Like GPT-2's, a tokenizer that is yet to be trained will spell any text.
    if trained_size(str(units.tokenizer)):
        units = replace(units, tokenizer=GPT2.name)
    tokenizer = tokenizer_for(units)
    unchanged = try_rule(language, sample, tokenizer) if checks else None
    if unchanged:
        raise RecoveryError(f"There would be next to nothing to recover: {unchanged} {GO_ON}")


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
    unit: str | None = None,
    tokenizer: str | None = None,
    lang: str | None = None,
    checks: bool = True,
) -> PairDataset:
    """Write the pairs of `corpus` to the folder `out`, unless it holds them already, and open them.

    A `test_corpus` is kept whole and in order. `extra_corpora` add to the training split alone. With
    several `draws`, each line gives that many pairs, side by side in one split. The other arguments are as
    in `recovery-hf perturb`.
    """
    out = checked_path("out", out)
    check_kind("splits", splits, Splits)
    corpus = as_corpus(corpus) if lang is None else replace(as_corpus(corpus), lang=lang)
    test = None if test_corpus is None else as_corpus(test_corpus)
    extras = [as_corpus(extra) for extra in checked_list("extra_corpora", extra_corpora, object)]
    sources, units = Sources(corpus, splits, test, extras), _units(unit, tokenizer)
    write_pairs(as_language(language), sources, units, out, draws=draws, workers=workers, checks=checks)
    return load_pairs(out)


def write_pairs(
    language: Language,
    sources: Sources,
    units: Units,
    out: Path,
    *,
    draws: int = 1,
    workers: int = 1,
    wait: bool = False,
    checks: bool = True,
    surveyed: Survey | None = None,
) -> None:
    """`build_dataset` without opening the result, which makes `datasets` cache and map a copy of it.

    With `wait`, queue behind another process that is writing to `out`. If the sources are `surveyed`, their
    lines are not read again, and those dropped are the caller's to report.
    """
    corpus, seed = sources.corpus, sources.splits.seed
    asked, lang = _as_begun(out, units, corpus.lang)
    read = _read_once(sources, language, asked, lang, surveyed)
    language = language.for_lang(read.lang)
    units = choose_units(language, read.lang, asked, own_tokenizer=True)
    if not is_finished(out):
        _try(language, read.sample(), units, checks)
    digest, annotation = hashlib.sha256(), Annotation(language)
    for lines, _ in read.parts:
        for passage in annotation.watch(lines):
            digest.update(f"{passage.text}\n{passage.words or ''}{passage.id}\n".encode())
        digest.update(b"\n")
    tokenizer = tokenizer_for(units, read.lines("train"))
    settings = {
        "language": language.name,
        "language_settings": annotation.settings(),
        "corpus": corpus.name,
        "test_corpus": sources.test and sources.test.name,
        "extra_corpora": [extra.name for extra in sources.extras],
        "corpus_content": digest.hexdigest()[:16],
        "trees": annotation.trees,
        "draws": draws,
        "lang": read.lang,
        **tokenizer.entry,
        **asdict(sources.splits),
    }
    needed = {"units": tokenizer.unit != "token", "tree": annotation.has_trees}
    facts = {
        **{key: settings[key] for key in ("corpus", "seed", "tokenizer", "unit", "lang")},
        "language": asdict(language.info),
        "synthetic": corpus.synthetic,
        "columns": [name for name in needed if needed[name]],
        "counts": {"dropped": read.dropped, "dropped_test": read.dropped_test},
    }
    with (
        perturber(language, seed, draws, workers, tokenizer) as perturb,
        claim(out, KIND, settings, wait=wait) as finished,
    ):
        tables = {split: _tables(perturb, read, split, sources) for split in SPLITS}
        if not finished:
            say_chosen(read.lang, asked, units)
            annotation.report()
            write_dataset(out, tables, settings, facts)
            said = (surveyed.read.dropped, surveyed.read.dropped_test) if surveyed else (Counter(), Counter())
            report_splits(corpus.name, read.dropped - said[0], read.dropped_test - said[1])
            return
        # A user's rule may lean on anything outside its class, so only its pairs show that it has changed.
        compares = not language.built_in and (checks or repeats_itself(language, read.sample(), tokenizer))
        if compares and with_contents(facts, tables)["fingerprint"] != stored_facts(out)["fingerprint"]:
            raise RecoveryError(
                f"The language {language.name} has changed: it no longer gives the pairs in {out}. "
                "Choose another output folder, or remove this one."
            )


def _read_once(
    sources: Sources, language: Language, units: Units, lang: str | None, surveyed: Survey | None
) -> SplitLines:
    if surveyed is None:
        return read_splits(sources, language, units, lang)
    read = surveyed.read
    # Which of a treebank's lines are long enough depends on whether words move.
    if moves_words(language, units, read.lang) != read.by_word and any(
        line.words for line in surveyed.sample
    ):
        return read_splits(sources, language, units, lang)
    # A parser may drop more lines, for this language alone.
    return replace(read, dropped=read.dropped.copy(), dropped_test=read.dropped_test.copy())


def report_splits(name: str, dropped: Counter[str], dropped_test: Counter[str]) -> None:
    report_dropped(name, dropped)
    report_dropped("the test set", dropped_test)


def _tables(perturb: Perturber, read: SplitLines, split: str, sources: Sources) -> Iterator[pa.Table]:
    lines = tqdm(read.lines(split), split, read.count(split), unit="line", disable=None, leave=False)
    yield from perturb(lines, read.dropped_test if sources.test and split == "test" else read.dropped)


def import_pairs(
    language: Language | str,
    file: str | Path,
    out: str | Path,
    splits: Splits = Splits(),
    *,
    test_file: str | Path | None = None,
    unit: str | None = None,
    tokenizer: str | None = None,
    lang: str | None = None,
    checks: bool = True,
    format: Format | None = None,
    encoding: str | None = None,
    column: str | int | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    quoting: bool | None = None,
) -> PairDataset:
    """Make a dataset in the folder `out` from a pair file, such as the paper's, and open it.

    `unit` and `tokenizer` encode pairs that come as text. Without `checks`, pairs that break the rule of
    `language` are taken too. The arguments from `format` on say how to read the files, as for a `Corpus`.
    """
    language, out = as_language(language), checked_path("out", out)
    checked_path("file", file)
    check_kind("splits", splits, Splits)
    units, lang = _as_begun(out, _units(unit, tokenizer), lang)
    corpus = Corpus(
        str(file),
        format=format,
        encoding=encoding,
        column=column,
        header=header,
        delimiter=delimiter,
        quoting=quoting,
        lang=lang,
    )
    test = None if test_file is None else replace(corpus, source=as_corpus(test_file).source, label=None)
    checks = checks and not is_finished(out)
    tables, facts = split_pair_file(language, Sources(corpus, splits, test), units, checks=checks)
    settings = {
        "language": language.name,
        "language_settings": {},
        "corpus_content": with_contents(facts, tables)["fingerprint"],
        **{key: facts[key] for key in ("corpus", "lang", "tokenizer", "unit")},
        **asdict(splits),
    }
    with claim(out, KIND, settings) as finished:
        if not finished:
            write_dataset(out, tables, settings, facts)
            report_splits(facts["corpus"], facts["counts"]["dropped"], facts["counts"]["dropped_test"])
    return load_pairs(out)


def _units(unit: str | None, tokenizer: str | None) -> Units:
    return build(Units, {"unit": unit, "tokenizer": tokenizer and str(tokenizer)})


def _as_begun(out: Path, units: Units, lang: str | None) -> tuple[Units, str | None]:
    """A folder that is begun keeps the units and the natural language that the user does not name."""
    refuse_occupied(out, KIND)
    manifest = begun(out)
    if manifest is None:
        return units, lang
    stored, name = tokenizer_of(manifest["settings"], out), units.tokenizer
    # The folder's `bpe-N` need not be trained again.
    if name is None or (trained_size(name) and stored.name.startswith(f"{name}@")):
        name = stored.name
    return _units(units.unit or stored.unit, name), lang or manifest.get("lang")
