"""Planning a study: the inputs are read once, everything is settled, and every mistake is refused.

What needs torch comes last, so that a mistake in the config or a corpus is named at once.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args

from recovery_hf.core.errors import RecoveryError, unknown
from recovery_hf.experiments.recovery.checks import (
    check_grid,
    check_models,
    refuse_other_inputs,
    refuse_other_splits,
)
from recovery_hf.experiments.recovery.config import KIND, StudyConfig
from recovery_hf.experiments.recovery.corpora import Corpora
from recovery_hf.experiments.recovery.grid import Cell, Run, Settled, cells_of, control_of, runs_of, shard_of
from recovery_hf.languages.base import Language
from recovery_hf.languages.registry import get_language
from recovery_hf.languages.shuffle import NoShuffle
from recovery_hf.languages.trees import TreeLanguage
from recovery_hf.pairs.build import Survey, try_language
from recovery_hf.pairs.options import Units
from recovery_hf.pairs.tokenizing import choose_units, say_chosen
from recovery_hf.runs.config import build
from recovery_hf.runs.resuming import resumed
from recovery_hf.runs.storage import begun, is_finished, refuse_occupied
from recovery_hf.scoring.config import settle
from recovery_hf.training.jobs import decoders_for

# How much of a study a command does.
Extent = Literal["all", "fetch", "data", "train", "score"]


@dataclass(frozen=True)
class DatasetPlan:
    """A cell's rule, set up for its natural language; what it moves; and what its corpus is like."""

    language: Language
    units: Units
    survey: Survey

    @property
    def lines_to_parse(self) -> int:
        """At most this many: languages that need the same parse of a line share it."""
        return sum(self.survey.lines.values()) if self.language.parses(self.survey.has_trees) else 0


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`runs` and `datasets` are those of one shard. The rest is the same in every shard."""

    config: StudyConfig
    out: Path
    extent: Extent
    corpora: Corpora
    settled: Mapping[str, Settled]
    base_seed: int | None
    runs: Sequence[Run]
    datasets: Mapping[Cell, DatasetPlan]

    def describe(self) -> list[str]:
        """Each text, each run, and the work of each stage. Work that is already stored counts too."""
        texts = {cell.text: self._describe_text(cell) for cell in self.datasets}
        return [*texts.values(), *(f"{run}: {_describe_steps(run.cell)}" for run in self.runs), *self._work()]

    def _describe_text(self, cell: Cell) -> str:
        lines = ", ".join(f"{count:,} {split}" for split, count in self.datasets[cell].survey.lines.items())
        text = f"{cell.corpus} ({cell.lang}): {lines} lines, as {cell.units.unit}s of {cell.units.tokenizer}"
        return text if self.config.pretrain_only else f"{text}; scored by {', '.join(cell.scoring.keys)}"

    def _work(self) -> list[str]:
        base_models = {run.base_model: run.cell.pretraining for run in self.runs}
        recipes = [recipe for recipe in base_models.values() if recipe]
        steps = sum(recipe.steps for recipe in recipes)
        tokens: float = sum(recipe.steps * recipe.batch_size * recipe.block_size for recipe in recipes)
        tuned = [run for run in self.runs if run.cell.fine_tunes]
        predictions = 0
        for run in tuned:
            recipe, dataset = run.cell.recipe, self.datasets[run.cell]
            steps += recipe.steps
            # An example holds its line twice: perturbed, and as the answer.
            tokens += recipe.steps * recipe.batch_size * 2 * dataset.survey.tokens
            predictions += _predictions(run.cell, dataset)
        for cell in cells_of(tuned):
            predictions += len(self.config.prompted) * self.datasets[cell].survey.lines["test"]
        parsers = {str(cell.scoring.parser) for cell in cells_of(tuned) if cell.scoring.needing("parser")}
        parsed = f", each parsed by {' or '.join(sorted(parsers))}" if parsers else ""
        to_parse = sum(dataset.lines_to_parse for dataset in self.datasets.values())
        return [
            f"data: {len(self.datasets):,} datasets, with up to {to_parse:,} lines to parse.",
            f"train: {len(self.runs):,} runs, with {steps:,} steps over about {tokens:,.0f} tokens.",
            f"score: {predictions:,} predictions{parsed}.",
        ]


def plan(
    config: StudyConfig,
    out: Path,
    *,
    shard: str | None = None,
    extent: Extent = "all",
    scratch: Path | None = None,
) -> Plan:
    """Only downloads are stored. A dry run gives a `scratch` folder for them, and fetches no weights."""
    if extent not in get_args(Extent):
        raise unknown("stage", str(extent), get_args(Extent))
    refuse_occupied(out, KIND)
    stored = begun(out) or {}
    if "config" in stored:
        # The scoring may change at any time, so it is always today's.
        fixed = {key: value for key, value in stored["config"].items() if key != "scoring"}
        config = resumed(config, out, fixed, stored["inherited"])
    base_seed = _base_seed(config, out, stored)
    given = runs_of(config, out, base_seed=base_seed)
    check_grid(config, cells_of(given), cells_of(shard_of(given, shard)))

    corpora = Corpora(config, out, scratch)
    texts = {cell.text: cell for cell in cells_of(given)}
    surveys = {text: corpora.survey(_with_stored(cell, stored)) for text, cell in texts.items()}
    settled: dict[str, Settled] = {}
    for text, cell in texts.items():
        if cell.corpus not in settled:
            settled[cell.corpus] = _settle(config, _with_stored(cell, stored), surveys[text])

    runs = runs_of(config, out, settled, base_seed)
    datasets = {cell: _dataset_plan(config, cell, surveys[cell.text]) for cell in cells_of(runs)}
    controls = _control_runs(config, datasets)
    datasets |= {cell: _dataset_plan(config, cell, surveys[cell.text]) for cell in cells_of(controls)}
    refuse_other_splits({cell: dataset.survey for cell, dataset in datasets.items()})
    if extent in ("fetch", "data"):
        runs, cells = [], shard_of(list(datasets), shard)
    else:
        runs = shard_of(runs + controls, shard)
        cells = cells_of(runs)
    datasets = {cell: datasets[cell] for cell in cells}

    for cell, dataset in datasets.items():
        if is_finished(cell.dataset):
            corpora.write_dataset(cell, dataset.language, dataset.units)
            refuse_other_inputs(config, cell, dataset.language)
        else:
            try_language(dataset.language, dataset.survey, dataset.units, checks=config.checks)
    for cell, dataset in datasets.items():
        check_models(config, cell, dataset.language, dataset.units, dataset.survey, weights=scratch is None)
    return Plan(
        config=config,
        out=out,
        extent=extent,
        corpora=corpora,
        settled=settled,
        base_seed=base_seed,
        runs=runs,
        datasets=datasets,
    )


def _base_seed(config: StudyConfig, out: Path, stored: Mapping[str, Any]) -> int | None:
    """The seed whose base model lies in `base` stays the same when the seeds are changed."""
    if "base_seed" not in stored or not any(out.glob("*/*/*/*/base*/")):
        return None if config.shared_base_model else config.seeds[0]
    was_shared = stored["base_seed"] is None
    if was_shared != config.shared_base_model:
        raise RecoveryError(
            f"{out} was begun with shared_base_model: {str(was_shared).lower()}. Keep that, or choose "
            "another output folder."
        )
    return stored["base_seed"]


def _with_stored(cell: Cell, stored: Mapping[str, Any]) -> Cell:
    """A corpus that has datasets keeps their natural language and units, unless the user names others."""
    earlier = stored.get("settled", {}).get(cell.corpus)
    if earlier is None or not cell.folder.parents[1].is_dir():
        return cell
    units = build(Units, earlier["units"])
    return replace(
        cell,
        lang=cell.lang or earlier["lang"],
        units=Units(cell.units.unit or units.unit, cell.units.tokenizer or units.tokenizer),
    )


def _settle(config: StudyConfig, cell: Cell, survey: Survey) -> Settled:
    units = choose_units(NoShuffle(), survey.lang, cell.units, own_tokenizer=config.pretrain is not None)
    say_chosen(survey.lang, cell.units, units)
    if config.pretrain_only:
        return Settled(survey.lang, units, replace(config.scoring, lang=survey.lang))
    return Settled(survey.lang, units, settle(config.scoring, survey.lang, survey.has_trees))


def _dataset_plan(config: StudyConfig, cell: Cell, survey: Survey) -> DatasetPlan:
    language = get_language(cell.language, config.parsing).for_lang(survey.lang)
    [corpus] = [corpus for corpus in config.corpora if corpus.name == cell.corpus]
    # Unless the user named a unit, a tree language moves words and a rule that rewrites a line has its own.
    has_own_unit = isinstance(language, TreeLanguage) or (
        not language.permutes_ids and cell.units.unit == "word"
    )
    units = cell.units
    if has_own_unit and not (corpus.unit or config.unit):
        units = replace(units, unit=None)
    return DatasetPlan(language, choose_units(language, survey.lang, units, own_tokenizer=False), survey)


def _control_runs(config: StudyConfig, datasets: Mapping[Cell, DatasetPlan]) -> list[Run]:
    """The runs of the controls that the grid lacks."""
    grid, controls = list(datasets), []
    for cell, dataset in datasets.items():
        recipe = cell.pretraining
        if config.controls and recipe and recipe.steps and recipe.validation_lines:
            controls.append(control_of(cell, dataset.language.markers, str(dataset.units.unit), grid, config))
    seeds = config.seeds[:1] if config.shared_base_model else config.seeds
    return [Run(cell, seed) for cell in dict.fromkeys(controls) if cell not in grid for seed in seeds]


def _describe_steps(cell: Cell) -> str:
    if cell.pretraining and not cell.fine_tunes:
        return f"{cell.pretraining.steps:,} steps of pre-training only"
    return f"{cell.recipe.steps:,} steps"


def _predictions(cell: Cell, dataset: DatasetPlan) -> int:
    recipe, lines = cell.recipe, dataset.survey.lines
    checkpoints = -(-recipe.steps // recipe.save_every)
    validation = min(recipe.validation_lines, lines["validation"]) * checkpoints
    test = lines["test"] * (checkpoints if recipe.test_every_checkpoint else 1)
    return (validation + test) * len(decoders_for(recipe, dataset.language.info))
