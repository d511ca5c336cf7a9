"""A study's stored scores, gathered into tables. Reading them needs no model and no parser."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.tokens import tokenizer_of
from recovery_hf.decoding.systems import DECODERS
from recovery_hf.experiments.recovery import stored
from recovery_hf.experiments.recovery.config import KIND, StudyConfig
from recovery_hf.experiments.recovery.grid import Cell, Run, Settled, control_of, grid_of, runs_of
from recovery_hf.languages.base import LanguageInfo
from recovery_hf.models.manifest import control_name
from recovery_hf.runs.config import build
from recovery_hf.runs.migration import FORMAT_VERSION
from recovery_hf.runs.stage import Unusable
from recovery_hf.runs.storage import is_finished, read_manifest
from recovery_hf.scoring.catalogue import headline

CELL = ["corpus", "language", "train_size"]
COLUMNS = [
    *CELL,
    *("seed", "step", "split", "system", "metric", "value", "ci_low", "ci_high", "n"),
    *("base_model", "objective", "signature", "english_control", "architecture"),
]


@dataclass(frozen=True)
class ScoredSet:
    """One set of predictions: its place in the grid, and its stored record. References have no seed."""

    labels: dict[str, Any]
    record: dict[str, Any]
    arcs: pd.DataFrame
    folder: Path
    predictions: Path
    final: bool


class Results:
    """A run is among the `models` once it is scored. `damaged` has the sets whose files cannot be read."""

    def __init__(self, folder: Path) -> None:
        manifest = read_manifest(folder, KIND)
        if "config" not in manifest:
            raise RecoveryError(f"The study in {folder} never started. Run `recovery-hf study` again.")
        self.folder = folder
        self.config = build(StudyConfig, manifest["config"])
        settled = {name: build(Settled, entry) for name, entry in manifest["settled"].items()}
        self.scoring = {name: entry.scoring for name, entry in settled.items()}
        self.grid = list(grid_of(self.config, folder, settled, manifest["base_seed"]))
        self.runs = runs_of(self.grid)
        self.has_older_scores = manifest["format_version"] < FORMAT_VERSION
        self.datasets = {cell: read_manifest(cell.dataset) for cell in self.grid if is_finished(cell.dataset)}
        self.damaged: list[tuple[Cell, stored.ScoreSet, Unusable]] = []
        self.sets: list[ScoredSet] = []
        self.models: dict[Run, dict[str, Any]] = {}
        # A model's scores say nothing without its cell's references.
        cells = [cell for cell in self.datasets if self._add(cell, stored.reference_sets(cell), {})]
        for run in runs_of(cells):
            if is_finished(run.folder):
                model = read_manifest(run.folder)
                about = {key: model["origin"][key] for key in ("base_model", "english_control")}
                about |= {"seed": run.seed, "objective": model["objective"]}
                if run.pretraining and self.config.architectures:
                    about["architecture"] = run.pretraining.architecture
                if self._add(run.cell, stored.model_sets(run), about):
                    self.models[run] = model
        for cell in cells:
            for system in self.config.prompted:
                asked = stored.prompted_set(cell, system.name)
                if is_finished(asked.folder):
                    self._add(cell, [asked], read_manifest(asked.folder)["origin"])

    def labels(self, cell: Cell) -> dict[str, Any]:
        counts = self.datasets[cell]["counts"]
        size = cell.size or counts["train"] + counts["validation"]
        return {"corpus": cell.corpus, "language": cell.language, "train_size": size}

    @cached_property
    def languages(self) -> dict[str, LanguageInfo]:
        return {cell.language: LanguageInfo(**data["language"]) for cell, data in self.datasets.items()}

    @cached_property
    def controls(self) -> dict[Cell, Cell]:
        controls = {}
        for cell, data in self.datasets.items():
            markers, unit = self.languages[cell.language].markers, tokenizer_of(data).unit
            annotation = data["settings"]["language_settings"].get("annotation")
            controls[cell] = control_of(cell, markers, unit, annotation, self.grid)
        return controls

    def _add(self, cell: Cell, sets: list[stored.ScoreSet], about: dict[str, Any]) -> bool:
        """Take in all of these sets, or none if one is not stored. `about` describes their model."""
        found, settings = [], stored.score_settings(cell, older=self.has_older_scores)
        for one in sets:
            try:
                kept = one.stage.read(settings)
            except Unusable as error:
                self.damaged.append((cell, one, error))
                continue
            if kept:
                labels = self.labels(cell) | about | {"split": one.split, "system": one.system}
                labels["step"] = one.step if "seed" in about else None
                labels["setup"] = _setup(one.system, about, cell.lang)
                found.append(
                    ScoredSet(labels, kept.facts, kept.table, one.folder, one.predictions, one.final)
                )
        if len(found) < len(sets):
            return False
        self.sets += found
        return True

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows of `results.csv`, with two more columns: `final`, and the `setup` to compare within."""
        rows = [
            scored.labels | score | {"final": scored.final}
            for scored in self.sets
            for score in scored.record["scores"]
        ]
        table = pd.DataFrame(rows, columns=[*COLUMNS, "final", "setup"])
        numbers = dict.fromkeys(["value", "ci_low", "ci_high"], "float64")
        others = {"seed": "Int64", "step": "Int64", "english_control": "boolean", "final": bool}
        return table.astype(numbers | others)

    @cached_property
    def trained(self) -> pd.DataFrame:
        """The rows of the models' decoders."""
        return self.table[self.table.system.isin(DECODERS)]

    @cached_property
    def final(self) -> pd.DataFrame:
        """The models' last test scores, averaged over seeds: by cell and setup, a column a metric."""
        return _wide(self.trained[self.trained.final], [*CELL, "setup"])

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The models' scores at each checkpoint: on the test set, unless only the last one decoded it."""
        rows = self.trained.dropna(subset="value")
        on_test = all(run.cell.recipe.test_every_checkpoint for run in self.models)
        return rows[
            rows.split == ("test" if on_test or "validation" not in set(rows.split) else "validation")
        ]

    def reference(self, system: str) -> pd.DataFrame:
        """A reference's test scores, indexed by cell: a column for each metric.

        Its m-local entropies are those of the training lines, which are many more.
        """
        rows = self.table[self.table.system == system]
        split = rows.metric.str.startswith("local_entropy").map({True: "train", False: "test"})
        return _wide(rows[rows.split == split], CELL).set_index(CELL)

    @cached_property
    def lines(self) -> pd.DataFrame:
        """A row for each test line of each final set, with its word counts and its scores."""
        return lines_of(scored for scored in self.sets if scored.final)

    @cached_property
    def earlier_lines(self) -> pd.DataFrame:
        """The same for the other sets, with fewer scores."""
        return lines_of(scored for scored in self.sets if not scored.final)

    @cached_property
    def arcs(self) -> pd.DataFrame:
        """A row for each arc of each test line, under the models' last checkpoints and under `copy`."""
        frames = [
            scored.arcs.assign(**scored.labels)
            for scored in self.sets
            if scored.final and scored.labels["system"] in (*DECODERS, "copy") and len(scored.arcs)
        ]
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def with_values(frame: pd.DataFrame, metrics: Iterable[str]) -> list[str]:
    """Those of `metrics` that some row has a value for. The corpora of one study may have different ones."""
    return [metric for metric in metrics if metric in frame and frame[metric].notna().any()]


def faithfulness(frame: pd.DataFrame) -> list[str]:
    """The scores from 0 to 1 of a prediction against its original: strings first, and structure last."""
    return with_values(frame, headline("recovery"))


def _setup(system: str, model: dict[str, Any], lang: str | None) -> str:
    """Languages are compared only where decoder, objective and kind of base model are the same."""
    traits = [f"{model['objective']} objective"] if "objective" in model else []
    if "architecture" in model:
        traits.append(model["architecture"])
    if model.get("english_control"):
        traits.append(control_name(lang))
    return f"{system} ({', '.join(traits)})" if traits else system


def lines_of(sets: Iterable[ScoredSet]) -> pd.DataFrame:
    frames = []
    for scored in sets:
        columns = {one["metric"]: one["per_line"] for one in scored.record["scores"] if one["per_line"]}
        counts = {name: scored.record[name] for name in ("words", "predicted_words") if name in scored.record}
        if columns or counts:
            frame = pd.DataFrame(columns | counts, dtype=float).rename_axis("line").reset_index()
            frames.append(frame.assign(**scored.labels))
    if not frames:
        return pd.DataFrame(columns=[*CELL, "seed", "step", "split", "system", "setup", "line", "words"])
    return pd.concat(frames, ignore_index=True)


def _wide(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    return rows.groupby([*keys, "metric"], sort=False).value.mean().unstack(sort=False).reset_index()
