"""What a plan refuses: a grid that cannot run, a model that does not fit, or a change to begun work."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.loading import CAUSAL, load, locate
from recovery_hf.corpora.corpus import STDIN
from recovery_hf.experiments.recovery.config import StudyConfig
from recovery_hf.experiments.recovery.corpora import DatasetPlan
from recovery_hf.experiments.recovery.grid import Cell, Run
from recovery_hf.experiments.recovery.stored import prompted_settings, reference_settings
from recovery_hf.languages.registry import get_language
from recovery_hf.languages.trees import TreeLanguage
from recovery_hf.pairs.dataset import load_pairs
from recovery_hf.pairs.tokenizing import choose_units, tokenizer_for
from recovery_hf.runs.storage import is_finished, read_manifest, refuse_changes
from recovery_hf.scoring.acceptability import read_minimal_pairs
from recovery_hf.training.jobs import decoders_for, recipe_settings, redraw_for

_MOST_JOBS = 512
# A run has its own seed, and stores the other two as its base model gives them.
_NOT_THE_RECIPES = ("seed", "base_model", "english_control")


def check_processes(launcher: str | None, jobs: int | None) -> None:
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise RecoveryError('Start a study once. It starts the processes: --launcher "accelerate launch".')
    if jobs is not None and not (isinstance(jobs, int) and 1 <= jobs <= _MOST_JOBS):
        raise RecoveryError(f"jobs must be from 1 to {_MOST_JOBS}, not {jobs!r}.")
    if launcher and jobs not in (None, 1):
        raise RecoveryError("A launcher has the whole machine for each training. Give it or jobs, not both.")


def check_grid(config: StudyConfig, cells: Sequence[Cell]) -> None:
    """What can be known before a corpus is read."""
    for name in (*config.overrides, *(name for part in config.only for name in part.languages)):
        get_language(name)
    used: set[object] = {value for cell in cells for value in (cell.corpus, cell.language, cell.size)}
    # With fewer languages, a corpus or a size that `only` names may rightly have no run.
    used |= {value for part in config.only for value in (*part.corpora, *part.train_sizes)}
    for value in (*(corpus.name for corpus in config.corpora), *config.languages, *config.train_sizes):
        if value not in used:
            raise RecoveryError(f"`only` leaves no run for {value}. Add it there, or set `only: []`.")
    for cell in cells:
        _check_language(cell)
        _refuse_other_recipes(cell)
    if config.minimal_pairs:
        if STDIN in config.minimal_pairs:
            raise RecoveryError("A study reads its minimal pairs more than once. Save them in a file.")
        read_minimal_pairs(config.minimal_pairs)


def _check_language(cell: Cell) -> None:
    language = get_language(cell.language, cell.study.parsing)
    if isinstance(language, TreeLanguage):
        language.annotate([])  # Shows what is wrong with a table of weights.
    if cell.study.corpus(cell.corpus).unit or cell.study.unit:
        choose_units(language, "en", cell.units, own_tokenizer=False)
    if not cell.fine_tunes:
        return
    try:
        decoders_for(cell.recipe, language.info)
        if cell.recipe.fresh_perturbations:
            redraw_for(language.name, cell.study.data_seed)
    except RecoveryError as error:
        raise RecoveryError(f"{error} `overrides` gives one language settings of its own.") from error


def _refuse_other_recipes(cell: Cell) -> None:
    """The grid may grow and the scoring may change, but a model's recipe is fixed once it has begun."""
    if cell.pretraining:
        for folder in cell.folder.glob("base*/"):
            architecture = folder.name.partition(".")[2] or cell.pretraining.architecture
            refuse_changes(folder, recipe_settings(replace(cell.pretraining, architecture=architecture)))
    recipe = recipe_settings(cell.recipe)
    for folder in cell.folder.glob("seed-*/"):
        refuse_changes(folder, {key: recipe[key] for key in recipe if key not in _NOT_THE_RECIPES})


def check_architectures(runs: Sequence[Run]) -> None:
    """Build each once, with a few tokens."""
    from recovery_hf.training.architectures import random_network

    for recipe in filter(None, dict.fromkeys(run.pretraining for run in runs)):
        if recipe.architecture != "gpt2" or recipe.architecture_settings:
            random_network(recipe, vocabulary=300, eos=0)


def check_models(cell: Cell, dataset: DatasetPlan, *, weights: bool) -> None:
    """Open every model that the cell needs. With `weights`, all of them are cached afterwards."""
    from recovery_hf.models.vocabulary import Respelling
    from recovery_hf.training.base_model import find_base_model
    from recovery_hf.training.finetune import check_trainer_keys

    config, survey = cell.study, dataset.survey
    check_trainer_keys(cell.recipe)
    if not cell.fine_tunes:
        return
    if "observer" in config.references:
        tokenizer = tokenizer_for(dataset.units, survey.sample)
        observer = load(config.observer.model_for(tokenizer.unit, survey.lang), CAUSAL)
        Respelling(observer.tokenizer, source=tokenizer)
    if not cell.pretraining:
        tokenizer = tokenizer_for(dataset.units, survey.sample)
        find_base_model(cell.recipe, dataset.language.info, tokenizer, survey.lang, weights=weights)
    for system in config.prompted:
        locate(system.model, weights=weights)
        if system.shots > survey.lines["train"]:
            raise RecoveryError(
                f"{system.name} asks for {system.shots} shots, of {survey.lines['train']} training lines."
            )
    if cell.scoring.perplexity_model:
        locate(cell.scoring.perplexity_model, weights=weights)


def refuse_other_splits(datasets: Mapping[Cell, DatasetPlan]) -> None:
    """Languages are compared line by line, so a new dataset must be split as its corpus's stored ones are."""
    growing = {cell.text for cell in datasets if not is_finished(cell.dataset)}
    for cell, dataset in datasets.items():
        if cell.text not in growing or not is_finished(cell.dataset):
            continue
        counts = read_manifest(cell.dataset)["counts"]
        is_whole = "rejected by the parser" not in counts["dropped"] | counts["dropped_test"]
        if is_whole and any(counts[split] != lines for split, lines in dataset.survey.lines.items()):
            raise RecoveryError(
                f"{cell.corpus} now splits otherwise than in {cell.dataset}, so new languages would not "
                "compare with the stored ones. Give them another output folder."
            )


def refuse_other_inputs(cell: Cell) -> None:
    """Work that has begun must go on with the same dataset and base model."""
    dataset = load_pairs(cell.dataset)
    refuse_changes(cell.references, reference_settings(cell, dataset.fingerprint))
    for system in cell.study.prompted:
        refuse_changes(cell.prompted(system.name), prompted_settings(system, dataset.fingerprint))
    for folder in (*cell.folder.glob("base*/"), *cell.folder.glob("seed-*/")):
        refuse_changes(folder, {"dataset": dataset.fingerprint})

    from recovery_hf.training.base_model import find_base_model

    bases = {}  # Hashing a large model takes seconds, and seeds often share one.
    for folder in cell.folder.glob("seed-*/"):
        seed, _, architecture = folder.name.removeprefix("seed-").partition(".")
        if not seed.isdecimal() or architecture not in ("", *cell.study.architectures):
            continue
        run = Run(cell, int(seed), architecture)
        name = str(run.base_model) if cell.pretraining else cell.recipe.base_model
        if name not in bases:
            recipe = replace(cell.recipe, base_model=name)
            bases[name] = find_base_model(recipe, dataset.language, dataset.tokenizer, dataset.lang).settings
        refuse_changes(folder, bases[name])
