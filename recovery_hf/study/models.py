"""The checks that need a study's models or parsers, made before any training starts."""

from collections.abc import Sequence
from dataclasses import replace

from recovery_hf.languages.base import Language
from recovery_hf.languages.trees import TreeLanguage
from recovery_hf.models.vocabulary import Vocabulary
from recovery_hf.pairs.dataset import PairDataset
from recovery_hf.pairs.perturb import perturb_lines
from recovery_hf.standalone.loading import CAUSAL, load
from recovery_hf.standalone.pipelines import load_parser
from recovery_hf.storage import refuse_changes
from recovery_hf.study.config import StudyConfig
from recovery_hf.study.grid import Cell
from recovery_hf.study.scoring import reference_settings
from recovery_hf.training.base_model import find_base_model


def check_models(
    config: StudyConfig, cells: Sequence[Cell], languages: dict[str, Language], weights: bool
) -> None:
    """Open every model and parser. With `weights`, all that a run needs is cached afterwards."""
    for name, cell in {cell.language: cell for cell in cells}.items():
        if not cell.pretraining:
            find_base_model(cell.recipe, languages[name].info, weights=weights)
        # Only its corpus shows whether a tree language needs a parser.
        if not isinstance(languages[name], TreeLanguage):
            perturb_lines(languages[name], ["The parser reads this line."])
    load_parser(config.scoring.parser)
    if "observer" in config.references and weights:
        Vocabulary(load(config.observer.observer_model, CAUSAL).tokenizer)


def refuse_other_inputs(config: StudyConfig, cell: Cell, language: Language, dataset: PairDataset) -> None:
    """Work that has begun must go on with the same dataset and base model."""
    refuse_changes(cell.references, reference_settings(config, cell, dataset))
    recipe, data = cell.recipe, {"dataset": dataset.fingerprint}
    if cell.pretraining:
        refuse_changes(cell.base_model, data)
        recipe = replace(recipe, base_model=str(cell.base_model))
    if begun := list(cell.folder.glob("seed-*/")):
        settings = data | find_base_model(recipe, language.info).settings
        for folder in begun:
            refuse_changes(folder, settings)
