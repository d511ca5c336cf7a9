"""The checks that need a study's models or parsers, made before any training starts."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.loading import CAUSAL, load, locate
from recovery_hf.core.pipelines import load_parser
from recovery_hf.experiments.recovery.config import StudyConfig
from recovery_hf.experiments.recovery.corpora import Survey
from recovery_hf.experiments.recovery.grid import Cell, Run
from recovery_hf.experiments.recovery.metrics import needs_parser
from recovery_hf.experiments.recovery.prompted import prompted_settings
from recovery_hf.experiments.recovery.scoring import reference_settings
from recovery_hf.languages.base import Language
from recovery_hf.languages.trees import TreeLanguage
from recovery_hf.models.vocabulary import Respelling
from recovery_hf.pairs.caveats import parser_of
from recovery_hf.pairs.dataset import PairDataset
from recovery_hf.pairs.perturb import perturb_lines
from recovery_hf.runs.storage import refuse_changes
from recovery_hf.training.base_model import find_base_model
from recovery_hf.training.finetune import check_trainer_keys


def check_models(
    config: StudyConfig, surveys: Mapping[Cell, Survey], languages: dict[str, Language], weights: bool
) -> None:
    """Open every model and parser. With `weights`, all that a run needs is cached afterwards."""
    kinds = {(c.language, one.tokenizer, one.has_trees, c.fine_tunes): c for c, one in surveys.items()}
    for (name, tokenizer, has_trees, _), cell in kinds.items():
        language = languages[name]
        check_trainer_keys(cell.recipe)
        if not cell.pretraining:
            find_base_model(cell.recipe, language.info, tokenizer, weights=weights)
        if not has_trees or parser_of(language.settings(gold=True)):
            perturb_lines(language, ["The parser reads this line."])
        if not cell.fine_tunes:
            continue
        if needs_parser(config, has_trees or isinstance(language, TreeLanguage)):
            load_parser(str(config.scoring.parser))
        if "observer" in config.references and weights:
            Respelling(load(config.observer.observer_model, CAUSAL).tokenizer, tokenizer)
    for system, survey in product(config.prompted, surveys.values()):
        if system.shots > (lines := survey.lines["train"]):
            raise RecoveryError(f"{system.name} asks for {system.shots} shots, of {lines} training lines.")
    if "naturalness" in config.scoring.modules and not config.pretrain_only:
        locate(config.scoring.perplexity_model, weights=weights)


def refuse_other_inputs(config: StudyConfig, cell: Cell, language: Language, dataset: PairDataset) -> None:
    """Work that has begun must go on with the same dataset and base model."""
    refuse_changes(cell.references, reference_settings(config, cell, dataset))
    for system in config.prompted:
        refuse_changes(cell.prompted(system.name), prompted_settings(system, dataset))
    data = {"dataset": dataset.fingerprint}
    for folder in cell.base_models if cell.pretraining else ():
        refuse_changes(folder, data)

    @cache
    def settings_of(base_model: str | None) -> Mapping[str, Any]:
        recipe = replace(cell.recipe, base_model=base_model)
        return find_base_model(recipe, language.info, dataset.tokenizer).settings

    for folder in cell.folder.glob("seed-*/"):
        if not (seed := folder.name.removeprefix("seed-")).isdecimal():
            continue
        run = Run(cell, int(seed))
        base_model = str(run.base_model) if cell.pretraining else cell.recipe.base_model
        refuse_changes(folder, {**data, **settings_of(base_model)})
