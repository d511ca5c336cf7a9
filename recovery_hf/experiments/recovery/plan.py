"""Planning a study: the inputs are read once, everything is settled, and every mistake is refused.

What needs torch comes last, so that a mistake in the config or a corpus is named at once.
"""

import logging
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from math import ceil
from pathlib import Path
from typing import Any, Literal, get_args

from recovery_hf.core.errors import RecoveryError, unknown
from recovery_hf.core.lang import AUTO
from recovery_hf.core.loading import best_device
from recovery_hf.experiments.recovery import checks
from recovery_hf.experiments.recovery.config import KIND, StudyConfig, StudyCorpus
from recovery_hf.experiments.recovery.corpora import Corpora, DatasetPlan
from recovery_hf.experiments.recovery.fitting import fitted_to_languages, fitted_to_size
from recovery_hf.experiments.recovery.grid import Cell, Run, Settled, cells_of, control_of, grid_of, runs_of
from recovery_hf.languages.registry import get_language
from recovery_hf.languages.shuffle import NoShuffle
from recovery_hf.languages.trees import TreeLanguage
from recovery_hf.pairs.build import Survey, try_language
from recovery_hf.pairs.options import Units
from recovery_hf.pairs.tokenizing import choose_units, say_chosen
from recovery_hf.runs.resuming import resumed
from recovery_hf.runs.storage import begun, is_finished, refuse_occupied
from recovery_hf.scoring.config import settle
from recovery_hf.training.jobs import decoders_for, locate_base_model

log = logging.getLogger(__name__)

# How much of a study a command does.
Extent = Literal["all", "fetch", "data", "train", "score"]
# A model with no more than this, in layers × width², gains little from a second thread.
_SMALL = 6 * 256**2
# Each worker may hold a parser and a language model, of about a gigabyte together.
_MOST_JOBS_BY_DEFAULT = 8
# About how many tokens one CPU core parses in an hour, with a transformer pipeline and with any other.
_PARSED_BY_TRANSFORMER, _PARSED_OTHERWISE = 650_000, 30_000_000


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`runs` and `datasets` are those of one shard. The rest is the same in every shard."""

    config: StudyConfig
    out: Path
    extent: Extent
    corpora: Corpora
    settled: Mapping[str, Settled]
    base_seed: int | None
    training_lines: int
    runs: Sequence[Run]
    datasets: Mapping[Cell, DatasetPlan]
    launcher: str | None
    jobs: int

    def scores(self, cell: Cell) -> bool:
        return cell.fine_tunes and self.extent != "train"

    def describe(self) -> list[str]:
        """Each text, each run, and the work of each stage. Work that is already stored counts too."""
        texts = {cell.text: self._describe_text(cell) for cell in self.datasets}
        return [*texts.values(), *(f"{run}: {_describe_steps(run.cell)}" for run in self.runs), *self._work()]

    def _describe_text(self, cell: Cell) -> str:
        lines = ", ".join(f"{count:,} {split}" for split, count in self.datasets[cell].survey.lines.items())
        units = self.settled[cell.corpus].units
        text = f"{cell.corpus} ({cell.lang}): {lines} lines, as {units.unit}s of {units.tokenizer}"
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
            predictions += predictions_of(run.cell, dataset)
        for cell in cells_of(tuned):
            predictions += len(self.config.prompted) * self.datasets[cell].survey.lines["test"]
        parsers = {str(cell.scoring.parser) for cell in cells_of(tuned) if cell.scoring.needing("parser")}
        parsed = f", each parsed by {' or '.join(sorted(parsers))}" if parsers else ""
        to_parse = sum(dataset.lines_to_parse for dataset in self.datasets.values())
        return [
            f"data: {len(self.datasets):,} datasets, with up to {to_parse:,} lines to parse.",
            f"train: {len(self.runs):,} runs, with {steps:,} steps over about {tokens:,.0f} tokens.",
            f"score: {predictions:,} predictions{parsed}.",
            *self._cost_without_cupy(),
        ]

    def _cost_without_cupy(self) -> list[str]:
        hours, parser = 0.0, self.config.parsing.parser
        for cell, dataset in self.datasets.items():
            hours += dataset.lines_to_parse * _hours_a_line(parser, dataset.survey)
            if cell.fine_tunes and cell.scoring.needing("parser"):
                lines = predictions_of(cell, dataset) * sum(run.cell == cell for run in self.runs)
                hours += lines * _hours_a_line(cell.scoring.parser, dataset.survey)
        if hours < 0.1 or find_spec("cupy") or sys.platform == "darwin":
            return []
        return [
            f"parse: CuPy is missing, so spaCy cannot use a GPU, and takes up to about {hours:,.1f} hours "
            'of one CPU core. With an NVIDIA GPU, run `pip install ".[cupy]"` in the project.'
        ]


def plan(
    config: StudyConfig,
    out: Path,
    *,
    shard: str | None = None,
    extent: Extent = "all",
    launcher: str | None = None,
    jobs: int | None = 1,
    scratch: Path | None = None,
) -> Plan:
    """Only downloads are stored. A dry run gives a `scratch` folder for them, and fetches no weights."""
    if extent not in get_args(Extent):
        raise unknown("stage", str(extent), get_args(Extent))
    checks.check_processes(launcher, jobs)
    share = share_of(shard)
    refuse_occupied(out, KIND)
    stored = begun(out) or {}
    if "config" in stored:
        # The scoring may change at any time, so it is always today's.
        fixed = {key: value for key, value in stored["config"].items() if key != "scoring"}
        # A grid that grows keeps the steps that it began with.
        config = fitted_to_size(config, stored.get("training_lines"))
        config = resumed(config, out, fixed, stored["inherited"])
    config = fitted_to_languages(config)
    base_seed = _base_seed(config, out, stored)
    asked = {corpus.name: _asked(config, corpus, out, stored) for corpus in config.corpora}
    draft = list(grid_of(config, out, asked, base_seed))
    checks.check_grid(config, draft)

    corpora = Corpora(config, out, scratch)
    texts = {cell.text: cell for cell in draft}
    surveys = {text: corpora.survey(cell) for text, cell in texts.items()}
    for cell in cells_of(runs_of(draft)[share]):
        if not cell.pretraining:
            language = get_language(cell.language).info
            locate_base_model(cell.recipe, language, surveys[cell.text].lang, weights=False)
    by_corpus = {corpus: survey for (corpus, _), survey in surveys.items()}
    settled = {corpus: _settle(config, asked[corpus], survey) for corpus, survey in by_corpus.items()}
    lines = stored.get("training_lines") or max(survey.lines["train"] for survey in surveys.values())
    if "config" not in stored:
        config = fitted_to_size(config, lines)

    grid = list(grid_of(config, out, settled, base_seed))
    datasets = {cell: _dataset_plan(cell, surveys[cell.text]) for cell in grid}
    controls = _control_runs(config, datasets)
    datasets |= {cell: _dataset_plan(cell, surveys[cell.text]) for cell in cells_of(controls)}
    checks.refuse_other_splits(datasets)
    runs = (runs_of(grid) + controls)[share]
    if extent == "score":
        for run in runs:
            if not run.is_trained:
                log.warning("A run is not trained yet, so it is not scored: %s.", run)
        runs = [run for run in runs if run.is_trained]
    cells = list(datasets)[share] if extent in ("fetch", "data") else cells_of(runs)
    datasets = {cell: datasets[cell] for cell in cells}

    for cell, dataset in datasets.items():
        if is_finished(cell.dataset):
            corpora.write_dataset(cell, dataset)
            checks.refuse_other_inputs(cell)
        else:
            try_language(dataset.language, dataset.survey, dataset.units, checks=config.checks)
    checks.check_architectures(runs)
    for cell, dataset in datasets.items():
        checks.check_models(cell, dataset, weights=scratch is None)
    return Plan(
        config=config,
        out=out,
        extent=extent,
        corpora=corpora,
        settled=settled,
        base_seed=base_seed,
        training_lines=lines,
        runs=runs,
        datasets=datasets,
        launcher=launcher or _launcher_for_gpus(),
        jobs=1 if launcher else min(jobs or default_jobs(runs), len(runs) + 1),
    )


def share_of(shard: str | None) -> slice:
    """Shard `I/N` takes every N-th run, or cell. I may count from 0 or from 1, since shard N is shard 0."""
    if shard is None:
        return slice(None)
    index, _, count = shard.partition("/")
    are_numbers = len(shard) < 20 and index.isdecimal() and count.isdecimal()
    if not are_numbers or int(count) == 0 or int(index) > int(count):
        raise RecoveryError(f"A shard is I/N with I from 0 to N, such as 3/8, not {shard!r}.")
    return slice(int(index) % int(count), None, int(count))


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


def _asked(config: StudyConfig, corpus: StudyCorpus, out: Path, stored: Mapping[str, Any]) -> Settled:
    """The natural language and units that the user named; or else those of the corpus's stored datasets."""
    lang = corpus.lang or config.lang or config.scoring.lang
    unit, tokenizer = corpus.unit or config.unit, corpus.tokenizer or config.tokenizer
    earlier = stored.get("settled", {}).get(corpus.name)
    if earlier and (out / "runs" / corpus.name).is_dir():
        lang = lang or earlier["lang"]
        unit, tokenizer = unit or earlier["units"]["unit"], tokenizer or earlier["units"]["tokenizer"]
    return Settled(lang, Units(unit, tokenizer), config.scoring)


def _settle(config: StudyConfig, asked: Settled, survey: Survey) -> Settled:
    units = choose_units(NoShuffle(), survey.lang, asked.units, own_tokenizer=config.pretrain is not None)
    say_chosen(survey.lang, asked.units, units)
    scoring = replace(config.scoring, lang=survey.lang)
    if not config.pretrain_only:
        scoring = settle(scoring, survey.lang, survey.has_trees)
    return Settled(survey.lang, units, scoring)


def _dataset_plan(cell: Cell, survey: Survey) -> DatasetPlan:
    config, units = cell.study, cell.units
    language = get_language(cell.language, config.parsing).for_lang(survey.lang)
    # Unless the user named a unit, a tree language moves words and a rule that rewrites a line has its own.
    has_own_unit = isinstance(language, TreeLanguage) or (not language.permutes_ids and units.unit == "word")
    if has_own_unit and not (config.corpus(cell.corpus).unit or config.unit):
        units = replace(units, unit=None)
    return DatasetPlan(language, choose_units(language, survey.lang, units, own_tokenizer=False), survey)


def _control_runs(config: StudyConfig, datasets: Mapping[Cell, DatasetPlan]) -> list[Run]:
    """The runs of the controls that the grid lacks."""
    controls = []
    for cell, dataset in datasets.items():
        recipe = cell.pretraining
        if config.controls and recipe and recipe.steps and recipe.validation_lines:
            markers, unit = dataset.language.markers, str(dataset.units.unit)
            controls.append(control_of(cell, markers, unit, dataset.annotation, datasets))
    seeds = config.seeds[:1] if config.shared_base_model else config.seeds
    lacking = [cell for cell in dict.fromkeys(controls) if cell not in datasets]
    return [run for run in runs_of(lacking) if run.seed in seeds]


def _launcher_for_gpus() -> str | None:
    import torch

    gpus = torch.cuda.device_count() if best_device().type == "cuda" else 0
    if gpus < 2:
        return None
    return f"{shlex.quote(sys.executable)} -m accelerate.commands.launch --multi_gpu --num_processes={gpus}"


def default_jobs(runs: Sequence[Run]) -> int:
    """One to a core for small models on a CPU. Otherwise 1, and the run has all the threads."""
    import torch

    # torch's count follows OMP_NUM_THREADS, so shards that were given one core each keep to it.
    cores = torch.get_num_threads()
    if cores == 1 or len(runs) == 1 or not are_small(runs) or not can_fork():
        return 1
    # Three runs end sooner if they share two cores than if the third waits. The controls and the references
    # are short, and take one more worker.
    long = sum(run.cell.fine_tunes for run in runs) or len(runs)
    return min(long + 1 if long < 3 * cores else cores, _MOST_JOBS_BY_DEFAULT)


def are_small(runs: Sequence[Run]) -> bool:
    """Whether all of them pre-train their own models, and small ones."""
    recipes = [run.cell.pretraining for run in runs]
    return all(recipe and recipe.layers * recipe.width**2 <= _SMALL for recipe in recipes)


def can_fork() -> bool:
    """Neither a GPU's driver nor macOS's libraries survive a fork."""
    return sys.platform == "linux" and best_device().type == "cpu"


def _hours_a_line(parser: object, survey: Survey) -> float:
    is_transformer = "trf" in str(parser) or (parser == AUTO and survey.lang == "en")
    return survey.tokens / (_PARSED_BY_TRANSFORMER if is_transformer else _PARSED_OTHERWISE)


def _describe_steps(cell: Cell) -> str:
    if cell.pretraining and not cell.fine_tunes:
        return f"{cell.pretraining.steps:,} steps of pre-training only"
    return f"{cell.recipe.steps:,} steps"


def predictions_of(cell: Cell, dataset: DatasetPlan) -> int:
    recipe, lines = cell.recipe, dataset.survey.lines
    checkpoints = ceil(recipe.steps / recipe.save_every)
    validation = min(recipe.validation_lines, lines["validation"]) * checkpoints
    test = lines["test"] * (checkpoints if recipe.test_every_checkpoint else 1)
    return (validation + test) * len(decoders_for(recipe, dataset.language.info))
