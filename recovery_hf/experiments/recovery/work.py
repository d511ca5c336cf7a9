"""How much work some runs are, to know before asking a cluster for the time."""

from collections.abc import Mapping, Sequence

from recovery_hf.experiments.recovery.config import StudyConfig
from recovery_hf.experiments.recovery.corpora import Survey
from recovery_hf.experiments.recovery.grid import Cell, Run, cells_of
from recovery_hf.experiments.recovery.metrics import parses_predictions
from recovery_hf.languages.base import Language
from recovery_hf.pairs.caveats import parser_of
from recovery_hf.training.jobs import decoders_for


def expected_work(
    config: StudyConfig, runs: Sequence[Run], surveys: Mapping[Cell, Survey], languages: dict[str, Language]
) -> list[str]:
    """A sentence for each stage. Work that is already stored counts too."""
    cells = cells_of(runs)
    recipes = [recipe for recipe in {run.base_model: run.cell.pretraining for run in runs}.values() if recipe]
    count, runs = len(runs), [run for run in runs if run.cell.fine_tunes]
    steps = sum(recipe.steps for recipe in recipes) + sum(run.cell.recipe.steps for run in runs)
    tokens = sum(recipe.steps * recipe.batch_size * recipe.block_size for recipe in recipes)
    # An example holds its line twice: perturbed, and as the answer.
    tokens += round(
        sum(r.cell.recipe.steps * r.cell.recipe.batch_size * 2 * surveys[r.cell].tokens for r in runs)
    )
    predictions = sum(_predictions(run.cell, surveys[run.cell], languages[run.cell.language]) for run in runs)
    predictions += len(config.prompted) * sum(surveys[cell].lines["test"] for cell in cells_of(runs))
    parsed = f", each parsed by {config.scoring.parser}" if parses_predictions(config) else ""
    return [
        f"data: {len(cells):,} datasets, with up to {lines_to_parse(surveys, languages):,} lines to parse.",
        f"train: {count:,} runs, with {steps:,} steps over about {tokens:,} tokens.",
        f"score: {predictions:,} predictions{parsed}.",
    ]


def lines_to_parse(surveys: Mapping[Cell, Survey], languages: dict[str, Language]) -> int:
    """At most this many: languages that need the same parse of a line share it."""
    kinds = {(cell.language, survey.has_trees) for cell, survey in surveys.items()}
    parsing = {(name, gold) for name, gold in kinds if parser_of(languages[name].settings(gold=gold))}
    return sum(
        sum(survey.lines.values())
        for cell, survey in surveys.items()
        if (cell.language, survey.has_trees) in parsing
    )


def _predictions(cell: Cell, survey: Survey, language: Language) -> int:
    recipe = cell.recipe
    checkpoints = -(-recipe.steps // recipe.save_every)
    validation = min(recipe.validation_lines, survey.lines["validation"]) * checkpoints
    test = survey.lines["test"] * (checkpoints if recipe.test_every_checkpoint else 1)
    return (validation + test) * len(decoders_for(recipe, language.info))
