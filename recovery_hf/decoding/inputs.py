"""`recover` for what a user points at: any system, on a dataset, a pair file or perturbed text."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.tokens import GPT2, Tokenizer, tokenizer_of
from recovery_hf.corpora.corpus import READING, Corpus
from recovery_hf.corpora.formats import read_file
from recovery_hf.corpora.hub import is_hub_id
from recovery_hf.corpora.passage import MAX_LINE_CHARACTERS, too_long
from recovery_hf.corpora.rows import TEXT_NAMES, Reader, Row, called
from recovery_hf.corpora.selection import report_dropped, row_passages
from recovery_hf.corpora.streams import shown
from recovery_hf.decoding.config import Observer, Prompting, Search
from recovery_hf.decoding.predictions import Prediction
from recovery_hf.decoding.references import REFERENCES, reference
from recovery_hf.decoding.systems import default_decoder, require
from recovery_hf.languages.base import LanguageInfo
from recovery_hf.languages.registry import get_language
from recovery_hf.models.manifest import find_model, is_ours
from recovery_hf.models.origin import refuse_without_positions
from recovery_hf.pairs.files import PAIR_COLUMNS, pair_rows, to_pairs
from recovery_hf.pairs.pair import Pair
from recovery_hf.pairs.rule import check_rule
from recovery_hf.pairs.typed import typed_pair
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
    split: str = "test",
    dataset_config: str | None = None,
    revision: str | None = None,
    prompting: Prompting | None = None,
    shots_from: str | None = None,
) -> list[Prediction]:
    """For a reference system, `model` may be just the name of a language."""
    prompting = prompting or Prompting()
    if system not in REFERENCES:
        refuse_without_positions(model)
        if not is_ours(model, revision):
            dataset = _dataset(source, dataset_config)
            examples = _dataset(Corpus(shots_from), dataset_config) if shots_from else dataset
            if shots_from and examples is None:
                raise RecoveryError(f"--shots-from needs a pair dataset, and {shots_from} is none.")
            known, tokenizer = (examples.language, examples.tokenizer) if examples else (None, GPT2)
            pairs = _read(source, dataset, known, tokenizer, split, by_ids=system == "bag")
            return _prompted(model, revision, examples, prompting, pairs, system, search)
    if prompting != Prompting() or shots_from:
        reader = f"`{system}`" if system in REFERENCES else f"{model}, which has a prompt of its own"
        raise RecoveryError(f"Prompts and shots are for a model that we did not train, not for {reader}.")

    if system in REFERENCES and "/" not in model and not Path(model).is_dir():
        folder, manifest = None, {"language": {"name": model}}
    else:
        folder, manifest = find_model(model, revision, weights=False)
    tokenizer = tokenizer_of(manifest, folder)
    if system in REFERENCES:
        language = get_language(manifest["language"]["name"])
        pairs = _read(source, _dataset(source, dataset_config), language.info, tokenizer, split)
        return reference(system, language, pairs, observer, search.decode_batch_size)
    info, objective = build(LanguageInfo, manifest["language"]), str(manifest["objective"])
    require(system or default_decoder(objective), info, objective)
    pairs = _read(source, _dataset(source, dataset_config), info, tokenizer, split)
    return _trained(model, revision, pairs, system, search)


def recover_pairs(model: str, pairs: Sequence[Pair], decoder: str | None) -> list[Prediction]:
    """By one of our models, or by any other causal LM with the default prompt."""
    refuse_without_positions(model)
    if is_ours(model):
        return _trained(model, None, pairs, decoder, Search())
    if decoder == "bag":
        raise RecoveryError(f"To use `bag` with {model}, give `recovery-hf recover` a dataset.")
    return _prompted(model, None, None, Prompting(), pairs, decoder, Search())


def _trained(
    model: str, revision: str | None, pairs: Sequence[Pair], decoder: str | None, search: Search
) -> list[Prediction]:
    from recovery_hf.decoding.recover import recover
    from recovery_hf.models.recovery_model import load_model

    loaded = load_model(model, revision)
    if loaded.origin.english_control:
        log.warning("%s is an English-trained control.", model)
    return recover(loaded, pairs, decoder, search)


def _prompted(
    model: str,
    revision: str | None,
    examples: "PairDataset | None",
    prompting: Prompting,
    pairs: Sequence[Pair],
    decoder: str | None,
    search: Search,
) -> list[Prediction]:
    if examples is None and (prompting.shots or decoder == "bag"):
        raise RecoveryError(
            "Shots and `bag` need a dataset in the input's language. Give it as --shots-from."
        )
    if examples:
        require(decoder or "free", examples.language)

    from recovery_hf.decoding.prompted import prompt_model
    from recovery_hf.decoding.recover import recover

    loaded = prompt_model(model, examples, prompting, revision)
    if loaded.english_control:
        log.warning("%s counts as an English-trained control, and every output says so.", model)
    return recover(loaded, pairs, decoder, search)


def _dataset(corpus: Corpus, config: str | None) -> "PairDataset | None":
    """None for a file."""
    source = corpus.source
    if not (Path(source).is_dir() or (not Path(source).exists() and is_hub_id(source))):
        return None
    if given := [name for name in READING if getattr(corpus, name) is not None]:
        raise RecoveryError(f"--{given[0]} is for files, and {source} is a dataset.")
    from recovery_hf.pairs.dataset import load_pairs

    return load_pairs(source, config)


def _read(
    corpus: Corpus,
    dataset: "PairDataset | None",
    language: LanguageInfo | None,
    tokenizer: Tokenizer,
    split: str,
    by_ids: bool = True,
) -> list[Pair]:
    source = corpus.source
    if dataset and language:
        if dataset.language.markers != language.markers:
            raise RecoveryError(
                f"{source} is in {dataset.language.name}, whose markers do not fit {language.name}."
            )
        if dataset.language.name != language.name:
            log.warning("%s is in %s, and is being read as %s.", source, dataset.language.name, language.name)
    pairs = dataset.pairs(split) if dataset else _read_file(corpus, language, tokenizer)
    if not pairs:
        raise RecoveryError(f"{shown(source)} holds no lines to recover.")
    if by_ids and any(pair.order is None and pair.units is None for pair in pairs):
        log.warning(
            "The input is text, so it is encoded anew. Its ids may differ from those that were perturbed."
        )
    return pairs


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
        if language:
            _check_rule(language, pairs, shown(corpus.source))
    else:
        column = corpus.column or next(iter(perturbed), None)
        pairs = _without_originals(rows, column, language.markers if language else (), tokenizer)
    report_dropped(corpus.name, reader.dropped)
    return pairs


def _with_originals(rows: Sequence[Row], markers: Sequence[str], tokenizer: Tokenizer) -> list[Pair]:
    return [
        pair if "perturbed_ids" in row.value else typed_pair(pair.text, pair.perturbed, markers, tokenizer)
        for row, pair in zip(rows, to_pairs(rows, markers), strict=True)
    ]


def _without_originals(
    rows: Sequence[Row], column: str | int | None, markers: Sequence[str], tokenizer: Tokenizer
) -> list[Pair]:
    """Blank lines and empty cells stay, so that output line k answers input line k."""
    pairs = []
    for text, number, *_ in row_passages(rows, column, None):
        if len(text) > 2 * MAX_LINE_CHARACTERS:
            raise too_long(rows[0].source, number, 2 * MAX_LINE_CHARACTERS)
        pairs.append(typed_pair("", text, markers, tokenizer))
    return pairs if any(pair.perturbed_ids for pair in pairs) else []


def _check_rule(language: LanguageInfo, pairs: Sequence[Pair], name: str) -> None:
    # A model opens without its language's plugin, and its rule is then unknown.
    with suppress(RecoveryError):
        check_rule(get_language(language.name), [pair for pair in pairs if pair.text.strip()], name)
