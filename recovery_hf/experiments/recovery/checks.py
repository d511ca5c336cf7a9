"""What a plan refuses: a grid that cannot run, a model that does not fit, or a change to begun work."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.loading import CAUSAL, load, locate
from recovery_hf.experiments.recovery.config import StudyConfig
from recovery_hf.experiments.recovery.grid import Cell, Run
from recovery_hf.experiments.recovery.stored import prompted_settings, reference_settings
from recovery_hf.languages.base import Language
from recovery_hf.languages.registry import get_language
from recovery_hf.languages.trees import TreeLanguage
from recovery_hf.pairs.build import Survey
from recovery_hf.pairs.dataset import load_pairs
from recovery_hf.pairs.options import Units
from recovery_hf.pairs.tokenizing import choose_units, tokenizer_for
from recovery_hf.runs.storage import is_finished, read_manifest, refuse_changes
from recovery_hf.training.jobs import decoders_for, locate_base_model, recipe_settings, redraw_for

# A run has its own seed, and stores the other two as its base model gives them.
_NOT_THE_RECIPES = ("seed", "base_model", "english_control")


def check_grid(config: StudyConfig, cells: Sequence[Cell], own_cells: Sequence[Cell]) -> None:
    """What can be known before a corpus is read. Only the base models of a shard's `own_cells` are sought."""
    named = {"overrides": config.overrides, "only": [name for part in config.only for name in part.languages]}
    for key, names in named.items():
        for name in names:
            try:
                get_language(name)
            except RecoveryError as error:
                raise RecoveryError(f"In {key}: {error}") from error
    for cell in cells:
        language = get_language(cell.language, config.parsing)
        if isinstance(language, TreeLanguage):
            language.annotate([])  # Shows what is wrong with a table of weights.
        if cell.units.unit:
            choose_units(language, "en", cell.units, own_tokenizer=False)
        if cell.fine_tunes:
            _check_recipe(config, cell, language)
        _refuse_other_recipes(cell)
    for cell in {cell.language: cell for cell in own_cells if not cell.pretraining}.values():
        locate_base_model(cell.recipe, get_language(cell.language).info, cell.lang or "en", weights=False)


def _check_recipe(config: StudyConfig, cell: Cell, language: Language) -> None:
    try:
        decoders_for(cell.recipe, language.info)
        if cell.recipe.fresh_perturbations:
            redraw_for(language.name, config.data_seed)
    except RecoveryError as error:
        raise RecoveryError(f"{error} `overrides` gives one language settings of its own.") from error


def _refuse_other_recipes(cell: Cell) -> None:
    """The grid may grow and the scoring may change, but a model's recipe is fixed once it has begun."""
    if cell.pretraining:
        for folder in cell.base_models:
            refuse_changes(folder, recipe_settings(cell.pretraining))
    recipe = {
        key: value for key, value in recipe_settings(cell.recipe).items() if key not in _NOT_THE_RECIPES
    }
    for folder in cell.folder.glob("seed-*/"):
        refuse_changes(folder, recipe)


def check_models(
    config: StudyConfig, cell: Cell, language: Language, units: Units, survey: Survey, *, weights: bool
) -> None:
    """Open every model that the cell needs. With `weights`, all of them are cached afterwards."""
    from recovery_hf.models.vocabulary import Respelling
    from recovery_hf.training.base_model import find_base_model
    from recovery_hf.training.finetune import check_trainer_keys

    check_trainer_keys(cell.recipe)
    if not cell.fine_tunes:
        return
    if "observer" in config.references:
        config.observer.check_lang(survey.lang)
    if not cell.pretraining or "observer" in config.references:
        tokenizer = tokenizer_for(units, survey.sample)
        if not cell.pretraining:
            find_base_model(cell.recipe, language.info, tokenizer, survey.lang, weights=weights)
        if "observer" in config.references:
            Respelling(load(config.observer.observer_model, CAUSAL).tokenizer, tokenizer)
    for system in config.prompted:
        locate(system.model, weights=weights)
        if system.shots > survey.lines["train"]:
            raise RecoveryError(
                f"{system.name} asks for {system.shots} shots, of {survey.lines['train']} training lines."
            )
    if cell.scoring.perplexity_model:
        locate(cell.scoring.perplexity_model, weights=weights)


def refuse_other_splits(surveys: Mapping[Cell, Survey]) -> None:
    """Languages are compared line by line, so a new dataset must be split as its corpus's stored ones are."""
    growing = {cell.text for cell in surveys if not is_finished(cell.dataset)}
    for cell, survey in surveys.items():
        if cell.text not in growing or not is_finished(cell.dataset):
            continue
        counts = read_manifest(cell.dataset)["counts"]
        is_whole = "rejected by the parser" not in counts["dropped"] | counts["dropped_test"]
        if is_whole and any(counts[split] != lines for split, lines in survey.lines.items()):
            raise RecoveryError(
                f"{cell.corpus} now splits otherwise than in {cell.dataset}: the text or its settings have "
                "changed, or it has near-copies that were once split apart. New languages would not compare "
                "with the stored ones, so give them another output folder."
            )


def refuse_other_inputs(config: StudyConfig, cell: Cell, language: Language) -> None:
    """Work that has begun must go on with the same dataset and base model."""
    dataset = load_pairs(cell.dataset)
    refuse_changes(cell.references, reference_settings(config, cell, dataset.fingerprint))
    for system in config.prompted:
        refuse_changes(cell.prompted(system.name), prompted_settings(system, dataset.fingerprint))
    data = {"dataset": dataset.fingerprint}
    if cell.pretraining:
        for folder in cell.base_models:
            refuse_changes(folder, data)

    @cache
    def settings_of(base_model: str | None) -> dict[str, Any]:
        from recovery_hf.training.base_model import find_base_model

        recipe = replace(cell.recipe, base_model=base_model)
        return dict(find_base_model(recipe, language.info, dataset.tokenizer, dataset.lang).settings)

    for folder in cell.folder.glob("seed-*/"):
        seed = folder.name.removeprefix("seed-")
        if seed.isdecimal():
            base_model = str(Run(cell, int(seed)).base_model) if cell.pretraining else cell.recipe.base_model
            refuse_changes(folder, data | settings_of(base_model))
