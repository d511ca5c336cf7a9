"""The sets of scores that a study owes, each a stage. A run is done when all of its sets are stored."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from recovery_hf.decoding.predictions import predictions_path, stored_predictions
from recovery_hf.experiments.recovery.config import PromptedSystem
from recovery_hf.experiments.recovery.grid import Cell, Run
from recovery_hf.runs.stage import Stage
from recovery_hf.training.config import INCIDENTAL

# Among a cell's references, this file has the test line that the report follows: that nearest to ten words.
EXAMPLE, EXAMPLE_WORDS = "example.json", 10
# These score a dataset's own lines or a model's probabilities, and have no predictions.
_LINES, _LIKELIHOOD = ("original", "input"), "likelihood"


@dataclass(frozen=True)
class ScoreSet:
    """The `final` sets, which the analyses look into, also keep each line's scores and each arc."""

    folder: Path
    step: int
    split: str
    system: str
    final: bool

    @property
    def predictions(self) -> Path:
        return predictions_path(self.folder, self.step, self.split, self.system)

    @property
    def stage(self) -> Stage:
        scores, has_arcs = self.folder / "scores", self.final and self.system not in (*_LINES, _LIKELIHOOD)
        arcs = scores / f"arcs.{self.system}.parquet" if has_arcs else None
        return Stage(scores / f"{self.split}.{self.system}.{self.step}.json", arcs)


def reference_sets(cell: Cell) -> list[ScoreSet]:
    stored, systems = stored_predictions(cell.references), cell.study.reference_systems
    names = [(step, split, system) for step, split, system in stored if system in systems]
    names += [(0, split, system) for split in ("test", "train") for system in _LINES]
    return _sets(cell.references, names, last_step=0)


def prompted_set(cell: Cell, name: str) -> ScoreSet:
    return ScoreSet(cell.prompted(name), 0, "test", name, final=True)


def model_sets(run: Run) -> list[ScoreSet]:
    last_step = run.cell.recipe.steps
    return _sets(run.folder, [*stored_predictions(run.folder), (last_step, "test", _LIKELIHOOD)], last_step)


def _sets(folder: Path, names: list[tuple[int, str, str]], last_step: int) -> list[ScoreSet]:
    sets = [
        ScoreSet(folder, step, split, system, final=step == last_step and split == "test")
        for step, split, system in names
    ]
    return sorted(sets, key=lambda one: (one.step, one.split, one.system != "free", one.system))


def minimal_pairs_stage(run: Run) -> Stage:
    """Its table has the group and the outcome of each pair, under the run's base model."""
    return Stage.in_folder(run.cell.folder / "minimal-pairs" / run.base_model.name)


def score_settings(cell: Cell, *, older: bool = False) -> dict[str, Any]:
    """What a set of scores is stored under. Scores by `older` definitions are never read beside new ones."""
    return asdict(cell.scoring) | {
        "metrics": cell.scoring.keys,
        "perplexity_every_checkpoint": cell.study.perplexity_every_checkpoint,
        "older_definitions": older,
    }


def reference_settings(cell: Cell, dataset: str) -> dict[str, Any]:
    """`dataset` is the fingerprint of the cell's pairs."""
    lines = {"dataset": dataset, "validation_lines": cell.recipe.validation_lines}
    return lines | asdict(cell.study.observer)


def prompted_settings(system: PromptedSystem, dataset: str) -> dict[str, Any]:
    chosen = {key: value for key, value in asdict(system).items() if key not in INCIDENTAL}
    return chosen | {"dataset": dataset}
