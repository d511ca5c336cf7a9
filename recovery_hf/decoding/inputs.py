"""`recover` for what a user points at: any system, on a dataset, a pair file or perturbed text."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.tokens import GPT2, Tokenizer, tokenizer_of
from recovery_hf.corpora.corpus import READING, Corpus
from recovery_hf.corpora.passage import MAX_LINE_CHARACTERS, too_long
from recovery_hf.corpora.rows import TEXT_NAMES, Reader, Row, called
from recovery_hf.corpora.selection import report_dropped, row_passages
from recovery_hf.corpora.sources import is_hub_id, read_file
from recovery_hf.corpora.streams import shown
from recovery_hf.decoding.config import Observer, Prompting, Search
from recovery_hf.decoding.predictions import Prediction, copy_text
from recovery_hf.decoding.recover import recover, reference
from recovery_hf.decoding.systems import REFERENCES, default_decoder, require
from recovery_hf.languages.base import LanguageInfo
from recovery_hf.languages.registry import get_language, language_names
from recovery_hf.models.manifest import find_model, is_ours
from recovery_hf.pairs.files import PAIR_COLUMNS, pair_from_text, pair_rows, to_pairs, with_whole_words
from recovery_hf.pairs.imported import check_rule
from recovery_hf.pairs.pair import Pair
from recovery_hf.runs.config import build

if TYPE_CHECKING:
    from recovery_hf.pairs.dataset import PairDataset

log = logging.getLogger(__name__)


def recover_input(
    model: str,
    source: Corpus,
    system: str | None,
    search: Search,
    observer: Observer,
    *,
    split: str,
    dataset_config: str | None,
    revision: str | None,
    prompting: Prompting,
    shots_from: str | None,
    checks: bool,
) -> list[Prediction]:
    """For a reference system, `model` may be just the name of a language."""
    if system not in REFERENCES and model in language_names() and not Path(model).is_dir():
        raise RecoveryError(f"{model} is a language, not a model. Give --decoder: {', '.join(REFERENCES)}.")
    dataset = _dataset(source, dataset_config)
    read = partial(_read, source, dataset, split, checks)
    if system not in REFERENCES and not is_ours(model, revision):
        examples = _dataset(Corpus(shots_from), dataset_config) if shots_from else dataset
        if examples is None and shots_from:
            raise RecoveryError(f"--shots-from needs a pair dataset, and {shots_from} is none.")
        if examples is None:
            pairs = read(None, GPT2)
        else:
            require(system or "free", examples.language)
            pairs = read(examples.language, examples.tokenizer)
        from recovery_hf.decoding.prompted import prompt_model

        return recover(prompt_model(model, examples, prompting, revision), pairs, system, search)
    if prompting != Prompting() or shots_from:
        reader = f"`{system}`" if system in REFERENCES else f"{model}, which has a prompt of its own"
        raise RecoveryError(f"Prompts and shots are for a model that we did not train, not for {reader}.")

    if system in REFERENCES:
        name, tokenizer, names_a_model = model, GPT2, "/" in model or Path(model).is_dir()
        if names_a_model:
            folder, manifest = find_model(model, revision, weights=False)
            name, tokenizer = manifest["language"]["name"], tokenizer_of(manifest, folder)
        language = get_language(name)
        pairs = read(language.info, tokenizer, whole_words=system == "observer" and not names_a_model)
        training = dataset.each("train") if dataset else None
        return reference(system, language, pairs, observer, training=training)

    folder, manifest = find_model(model, revision, weights=False)
    info, objective = build(LanguageInfo, manifest["language"]), str(manifest["objective"])
    require(system or default_decoder(objective), info, objective)
    pairs = read(info, tokenizer_of(manifest, folder))
    if any(pair.order is None and pair.tokenizer.moves_tokens for pair in pairs):
        log.info("The input is text, so it is encoded anew.")
    from recovery_hf.models.recovery_model import load_model

    return recover(load_model(model, revision), pairs, system, search)


def recover_pairs(model: str, pairs: Sequence[Pair], decoder: str | None) -> list[Prediction]:
    """By one of our models, or by any other causal LM with the default prompt."""
    ours = is_ours(model)
    from recovery_hf.decoding.prompted import prompt_model
    from recovery_hf.models.recovery_model import load_model

    return recover(load_model(model) if ours else prompt_model(model), pairs, decoder)


def _dataset(corpus: Corpus, config: str | None) -> "PairDataset | None":
    """None for a file."""
    source = corpus.source
    if not (Path(source).is_dir() or (not Path(source).exists() and is_hub_id(source))):
        return None
    for name in READING:
        if getattr(corpus, name) is not None:
            raise RecoveryError(f"--{name} is for files, and {source} is a dataset.")
    from recovery_hf.pairs.dataset import load_pairs

    return load_pairs(source, config)


def _read(
    corpus: Corpus,
    dataset: "PairDataset | None",
    split: str,
    checks: bool,
    language: LanguageInfo | None,
    tokenizer: Tokenizer,
    whole_words: bool = False,
) -> list[Pair]:
    """With `whole_words`, text is taken as words, unless its originals show that something else moved."""
    source = shown(corpus.source)
    if dataset and language:
        if dataset.language.markers != language.markers:
            raise RecoveryError(
                f"{source} is in {dataset.language.name}, whose markers do not fit {language.name}."
            )
        if dataset.language.name != language.name:
            log.info("%s is in %s, and is being read as %s.", source, dataset.language.name, language.name)
    pairs = dataset.pairs(split) if dataset else _read_file(corpus, language, tokenizer)
    if not pairs:
        raise RecoveryError(f"{source} holds no lines to recover.")
    if whole_words and language and not dataset and all(map(_may_be_words, pairs)):
        log.info("The input is text, so the units are the words between its spaces.")
        pairs = [with_whole_words(pair, language.markers) for pair in pairs]
    if checks and language and not dataset:
        _check_rule(language, pairs, source)
    return [replace(pair, lang=corpus.lang) for pair in pairs] if corpus.lang else pairs


def _may_be_words(pair: Pair) -> bool:
    has_same_words = sorted(pair.text.split()) == sorted(copy_text(pair).split())
    return pair.order is None and (has_same_words or not pair.text)


def _read_file(corpus: Corpus, language: LanguageInfo | None, tokenizer: Tokenizer) -> list[Pair]:
    columns = (*PAIR_COLUMNS, *TEXT_NAMES) if corpus.column is None else (str(corpus.column),)
    reader = Reader(corpus, columns, verbatim=True)
    rows = [row for row in read_file(corpus.source, reader) if row.value is not None]
    names = list(rows[0].value) if rows and isinstance(rows[0].value, dict) else []
    perturbed = called(names, "perturbed") or called(names, "input")
    has_originals = perturbed and called(names, "text", "actual") and corpus.column is None
    if has_originals or (rows and type(rows[0].value) is list):
        rows = pair_rows(rows, corpus)
        pairs = _with_originals(rows, language.markers, tokenizer) if language else to_pairs(rows)
    else:
        column = corpus.column or next(iter(perturbed), None)
        pairs = _without_originals(rows, column, language.markers if language else (), tokenizer)
    report_dropped(corpus.name, reader.dropped)
    return pairs


def _with_originals(rows: Sequence[Row], markers: Sequence[str], tokenizer: Tokenizer) -> list[Pair]:
    pairs = to_pairs(rows, markers)
    for index, (row, pair) in enumerate(zip(rows, pairs, strict=True)):
        if "perturbed_ids" not in row.value:
            pairs[index] = pair_from_text(pair.text, pair.perturbed, markers, tokenizer)
    return pairs


def _without_originals(
    rows: Sequence[Row], column: str | int | None, markers: Sequence[str], tokenizer: Tokenizer
) -> list[Pair]:
    """Blank lines and empty cells stay, so that output line k answers input line k."""
    pairs = []
    for text, number, *_ in row_passages(rows, column, None):
        if len(text) > 2 * MAX_LINE_CHARACTERS:
            raise too_long(rows[0].source, number, 2 * MAX_LINE_CHARACTERS)
        pairs.append(pair_from_text("", text, markers, tokenizer))
    return pairs if any(pair.perturbed_ids for pair in pairs) else []


def _check_rule(language: LanguageInfo, pairs: Sequence[Pair], name: str) -> None:
    try:
        rule = get_language(language.name)
    except RecoveryError:  # A model opens without its language's plugin, and its rule is then unknown.
        return
    verdict = check_rule(rule, [pair for pair in pairs if pair.text.strip()], name)
    if verdict.fails:
        log.info("%s", verdict.note)
