"""`recover` for what a user points at: any system, on a dataset, a pair file or perturbed text."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from recovery_hf.corpora.corpus import Corpus
from recovery_hf.corpora.hub import is_hub_id
from recovery_hf.corpora.rows import Needs
from recovery_hf.corpora.sources import read_rows
from recovery_hf.corpora.streams import shown
from recovery_hf.decoding.config import Observer, Search
from recovery_hf.decoding.predictions import Prediction
from recovery_hf.decoding.references import REFERENCES, reference
from recovery_hf.errors import RecoveryError
from recovery_hf.languages.base import Language, LanguageInfo
from recovery_hf.languages.registry import get_language
from recovery_hf.pairs.files import PAIR_COLUMNS, encode_marked, pair_rows, to_pairs
from recovery_hf.pairs.pair import Pair

log = logging.getLogger(__name__)


def recover_input(
    model: str,
    source: str,
    system: str | None,
    search: Search,
    observer: Observer,
    *,
    split: str = "test",
    dataset_config: str | None = None,
    revision: str | None = None,
) -> list[Prediction]:
    """For a reference system, `model` may be just the name of a language."""
    if system in REFERENCES:
        language = _language_of(model, revision)
        pairs = _read(source, language.info, split, dataset_config)
        return reference(system, language, pairs, observer, search.decode_batch_size)
    from recovery_hf.decoding.recover import recover
    from recovery_hf.models.recovery_model import load_model

    loaded = load_model(model, revision)
    if loaded.origin.english_control:
        log.warning("%s is an English-trained control.", model)
    return recover(loaded, _read(source, loaded.language, split, dataset_config), system, search)


def _language_of(model: str, revision: str | None) -> Language:
    if "/" in model or Path(model).is_dir():
        from recovery_hf.models.recovery_model import find_model

        model = find_model(model, revision, weights=False)[1]["language"]["name"]
    return get_language(model)


def _read(source: str, language: LanguageInfo, split: str, config: str | None) -> list[Pair]:
    if Path(source).is_dir() or (not Path(source).exists() and is_hub_id(source)):
        from recovery_hf.pairs.dataset import load_pairs

        dataset = load_pairs(source, config)
        if dataset.language.markers != language.markers:
            raise RecoveryError(
                f"{source} is in {dataset.language.name}, whose markers do not fit {language.name}."
            )
        if dataset.language.name != language.name:
            log.warning("%s is in %s, and is being read as %s.", source, dataset.language.name, language.name)
        pairs = dataset.pairs(split)
    else:
        pairs = _read_file(source, language.markers)
    if not pairs:
        raise RecoveryError(f"{shown(source)} holds no lines to recover.")
    if any(pair.order is None for pair in pairs):
        log.warning(
            "The input is text, so it is encoded anew. Its ids may differ from those that were perturbed."
        )
    return pairs


def _read_file(source: str, markers: Sequence[str]) -> list[Pair]:
    rows = list(read_rows(Corpus(source), Needs(PAIR_COLUMNS, verbatim=True), Counter()))
    if not all(isinstance(row.value, str) for row in rows):
        return to_pairs(found, markers) if (found := pair_rows(rows)) else []
    # Blank lines stay, so that output line k answers input line k. The originals are unknown.
    pairs = [Pair("", row.value, [], encode_marked(row.value.rstrip(), markers)) for row in rows]
    return pairs if any(pair.perturbed_ids for pair in pairs) else []
