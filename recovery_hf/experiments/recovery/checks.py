"""Everything that can be known to be wrong without a model, and so without importing torch."""

from collections.abc import Sequence
from itertools import product

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.loading import locate
from recovery_hf.experiments.recovery.config import StudyConfig
from recovery_hf.experiments.recovery.grid import Cell
from recovery_hf.languages.base import Language
from recovery_hf.languages.registry import get_language
from recovery_hf.languages.trees import TreeLanguage
from recovery_hf.pairs.tokenizing import choose_unit
from recovery_hf.runs.storage import refuse_changes
from recovery_hf.training.jobs import decoders_for, locate_base_model, recipe_settings, redraw_for

# A run has its own seed, and stores the other two as its base model gives them.
_NOT_THE_RECIPES = ("seed", "base_model", "english_control")


def check_languages(config: StudyConfig, cells: Sequence[Cell]) -> dict[str, Language]:
    """The languages by name, once each is known to suit its recipe."""
    in_only = [name for part in config.only for name in part.languages]
    for key, name in [*product(["overrides"], config.overrides), *product(["only"], in_only)]:
        try:
            get_language(name)
        except RecoveryError as error:
            raise RecoveryError(f"In {key}: {error}") from error
    names = dict.fromkeys([*config.languages, *(cell.language for cell in cells)])
    languages = {name: get_language(name, config.parsing) for name in names}
    for cell in cells:
        choose_unit(languages[cell.language], cell.units.unit)
    for language in languages.values():
        if isinstance(language, TreeLanguage):
            language.annotate([])  # Shows what is wrong with a table of weights.
    for name, cell in {cell.language: cell for cell in cells if cell.fine_tunes}.items():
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
    if config.pretrain_only:
        return
    for name, cell in {cell.language: cell for cell in cells if not cell.pretraining}.items():
        locate_base_model(cell.recipe, languages[name].info, weights=False)
    # The default model waits until the corpora show that it is wanted.
    if "naturalness" in config.scoring.modules and "perplexity_model" in config.scoring_given:
        locate(config.scoring.perplexity_model, weights=weights)
    for system in config.prompted:
        locate(system.model, weights=weights)
    if "observer" in config.references:
        locate(config.observer.observer_model, weights=weights)


def refuse_other_recipes(cell: Cell) -> None:
    """The grid may grow and the scoring may change, but a model's recipe is fixed once it has begun."""
    if cell.pretraining:
        for folder in cell.base_models:
            refuse_changes(folder, recipe_settings(cell.pretraining))
    recipe = {
        key: value for key, value in recipe_settings(cell.recipe).items() if key not in _NOT_THE_RECIPES
    }
    for folder in cell.folder.glob("seed-*/"):
        refuse_changes(folder, recipe)
