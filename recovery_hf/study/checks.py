"""Everything that can be known to be wrong without a model, and so without importing torch."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from recovery_hf.corpora.corpus import STDIN, Corpus, is_url
from recovery_hf.corpora.streams import open_bytes
from recovery_hf.errors import RecoveryError
from recovery_hf.languages.base import Language
from recovery_hf.languages.registry import get_language
from recovery_hf.languages.trees import TreeLanguage
from recovery_hf.pairs.build import build_dataset
from recovery_hf.pairs.dataset import PairDataset
from recovery_hf.standalone.loading import locate
from recovery_hf.storage import fingerprint, refuse_changes, whole_file
from recovery_hf.study.config import StudyConfig
from recovery_hf.study.grid import Cell
from recovery_hf.training.jobs import decoders_for, locate_base_model, recipe_settings, redraw_for

log = logging.getLogger(__name__)

# A run has its own seed, and stores the other two as its base model gives them.
_NOT_THE_RECIPES = ("seed", "base_model", "english_control")


def check_languages(config: StudyConfig, cells: Sequence[Cell]) -> dict[str, Language]:
    """The languages by name, once each is known to suit its recipe."""
    for name in config.overrides:
        try:
            get_language(name)
        except RecoveryError as error:
            raise RecoveryError(f"In overrides: {error}") from error
    languages = {name: get_language(name, config.parsing) for name in config.languages}
    for name, cell in {cell.language: cell for cell in cells}.items():
        if isinstance(languages[name], TreeLanguage):
            languages[name].annotate([])  # Shows what is wrong with a table of weights.
        try:
            decoders_for(cell.recipe, languages[name].info)
            if cell.recipe.fresh_perturbations:
                redraw_for(name, config.data_seed)
        except RecoveryError as error:
            raise RecoveryError(f"{error} `overrides` gives one language settings of its own.") from error
    return languages


def locate_models(
    config: StudyConfig, cells: Sequence[Cell], languages: dict[str, Language], weights: bool
) -> None:
    for name, cell in {cell.language: cell for cell in cells if not cell.pretraining}.items():
        locate_base_model(cell.recipe, languages[name].info, weights=False)
    if "naturalness" in config.scoring.modules:
        locate(config.scoring.perplexity_model, weights=weights)
    if "observer" in config.references:
        locate(config.observer.observer_model, weights=weights)


def build_cell_dataset(cell: Cell, language: Language, folder: Path, downloads: Path) -> PairDataset:
    train = replace(_downloaded(cell.train, downloads), label=cell.corpus)
    test = cell.test and _downloaded(cell.test, downloads)
    extra = [_downloaded(corpus, downloads) for corpus in cell.extra]
    dataset = build_dataset(
        language, train, folder, cell.splits, test_corpus=test, extra_corpora=extra, wait=True
    )
    for split in ("train", "test"):
        if not dataset.counts[split]:
            raise RecoveryError(f"{cell.corpus} is too small for a study: it leaves no {split} lines.")
    return dataset


def _downloaded(corpus: Corpus, downloads: Path) -> Corpus:
    """Every cell reads its corpus, on nodes that may have no network, so a URL is fetched once and kept."""
    if corpus.source == STDIN:
        raise RecoveryError("A study reads its corpus more than once. Save the text in a file.")
    if not is_url(corpus.source):
        return corpus
    path = downloads / fingerprint(corpus.source) / (Path(urlsplit(corpus.source).path).name or "corpus")
    if not path.exists():
        log.info("Downloading %s.", corpus.source)
        with open_bytes(corpus.source) as source, whole_file(path) as scratch, scratch.open("wb") as copy:
            shutil.copyfileobj(source, copy)
    return replace(corpus, source=str(path))


def check_corpora(cells: Sequence[Cell], downloads: Path | None = None) -> None:
    """Read and split each corpus at each size, keeping nothing but the `downloads`."""
    for cell in {(cell.corpus, cell.size): cell for cell in cells}.values():
        with TemporaryDirectory() as scratch:
            pairs, unshuffled = Path(scratch, "pairs"), get_language("no-shuffle")
            counts = build_cell_dataset(cell, unshuffled, pairs, downloads or Path(scratch)).counts
        sizes = (counts[split] for split in ("train", "validation", "test"))
        log.info("%s: %d training, %d validation and %d test lines.", cell.corpus, *sizes)


def refuse_other_recipes(cell: Cell) -> None:
    """The grid may grow and the scoring may change, but a model's recipe is fixed once it has begun."""
    if cell.pretraining:
        refuse_changes(cell.base_model, recipe_settings(cell.pretraining))
    recipe = {
        key: value for key, value in recipe_settings(cell.recipe).items() if key not in _NOT_THE_RECIPES
    }
    for folder in cell.folder.glob("seed-*/"):
        refuse_changes(folder, recipe)
