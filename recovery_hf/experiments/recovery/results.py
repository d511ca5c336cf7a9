"""A study's stored scores, gathered into tables. Reading them needs no model and no parser."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.corpus import without_secrets
from recovery_hf.decoding.systems import DECODERS
from recovery_hf.experiments.recovery.config import StudyConfig
from recovery_hf.experiments.recovery.grid import Cell, Run, Settled, cells_of, runs_of
from recovery_hf.experiments.recovery.stored import (
    KIND,
    ScoreSet,
    model_sets,
    prompted_set,
    reference_sets,
    score_settings,
)
from recovery_hf.languages.base import LanguageInfo
from recovery_hf.runs.config import as_settings, build
from recovery_hf.runs.migration import FORMAT_VERSION
from recovery_hf.runs.stage import Unusable
from recovery_hf.runs.storage import (
    claim,
    copy_files,
    is_finished,
    read_manifest,
    write_manifest,
)

CELL = ["corpus", "language", "train_size"]
COLUMNS = [
    *CELL,
    *("seed", "step", "split", "system", "metric", "value", "ci_low", "ci_high", "n"),
    *("base_model", "objective", "signature", "english_control"),
]


@dataclass(frozen=True)
class ScoredSet:
    """One set of predictions: its place in the grid, and its stored record. References have no seed."""

    labels: dict[str, Any]
    record: dict[str, Any]
    arcs: pd.DataFrame
    folder: Path
    final: bool


def write_study_manifest(
    out: Path, config: StudyConfig, settled: Mapping[str, Settled], base_seed: int | None
) -> None:
    """From here on, the report follows this grid and this scoring."""
    facts = {
        "config": as_settings(config),
        "inherited": config.inherited,
        "settled": {name: as_settings(entry) for name, entry in settled.items()},
        "base_seed": base_seed,
    }
    with claim(out, KIND, {}, wait=True):
        version = read_manifest(out)["format_version"]
        if version < FORMAT_VERSION and (out / "results.csv").is_file():
            # Every score is about to be computed again, by today's definitions.
            copy_files({f"results-format-{version}.csv": out / "results.csv"}, out)
        write_manifest(out, KIND, {}, **_without_secrets(facts))


class Results:
    def __init__(self, folder: Path) -> None:
        manifest = read_manifest(folder, KIND)
        if "config" not in manifest:
            raise RecoveryError(f"The study in {folder} never started. Run `recovery-hf study` again.")
        self.folder = folder
        self.config = build(StudyConfig, manifest["config"])
        settled = {name: build(Settled, entry) for name, entry in manifest["settled"].items()}
        self.scoring = {name: entry.scoring for name, entry in settled.items()}
        self.runs = runs_of(self.config, folder, settled, manifest["base_seed"])
        self.has_older_scores = manifest["format_version"] < FORMAT_VERSION
        self.datasets: dict[Cell, dict[str, Any]] = {
            cell: read_manifest(cell.dataset) for cell in cells_of(self.runs) if is_finished(cell.dataset)
        }
        self.failures = {run: run.failure.read_text("utf-8") for run in self.runs if run.failure.exists()}
        self.unusable: list[tuple[Cell, ScoreSet, str]] = []
        self.sets: list[ScoredSet] = []
        self.models: dict[Run, dict[str, Any]] = {}
        cells = [c for c in self.datasets if self._add(c, reference_sets(self.config, c), {})]
        for run in self.runs:
            if run.cell in self.datasets and is_finished(run.folder):
                model = read_manifest(run.folder)
                about = {key: model["origin"][key] for key in ("base_model", "english_control")}
                about |= {"seed": run.seed, "objective": model["objective"]}
                if self._add(run.cell, model_sets(run), about) and run.cell in cells:
                    self.models[run] = model
        # A model's scores say nothing without its cell's references.
        shown = {*(cell.references for cell in cells), *(run.folder for run in self.models)}
        self.sets = [scored for scored in self.sets if scored.folder in shown]
        for cell, system in product(cells, self.config.prompted):
            asked = prompted_set(cell, system.name)
            if is_finished(asked.folder):
                self._add(cell, [asked], read_manifest(asked.folder)["origin"])

    def labels(self, cell: Cell) -> dict[str, Any]:
        counts = self.datasets[cell]["counts"]
        size = cell.size or counts["train"] + counts["validation"]
        return {"corpus": cell.corpus, "language": cell.language, "train_size": size}

    @cached_property
    def languages(self) -> dict[str, LanguageInfo]:
        return {cell.language: LanguageInfo(**data["language"]) for cell, data in self.datasets.items()}

    def _add(self, cell: Cell, sets: list[ScoreSet], about: dict[str, Any]) -> bool:
        """Take in all of these sets, or none if one is not stored. `about` describes their model."""
        found, settings = [], score_settings(self.config, cell, older=self.has_older_scores)
        for one in sets:
            place = {"split": one.split, "system": one.system, "step": one.step if "seed" in about else None}
            try:
                if stored := one.stage.read(settings):
                    labels = self.labels(cell) | about | place
                    found.append(ScoredSet(labels, stored.facts, stored.table, one.folder, one.final))
            except Unusable as error:
                self.unusable.append((cell, one, str(error)))
        if len(found) < len(sets):
            return False
        self.sets += found
        return True

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows of `results.csv`, with two more columns: `final`, and the `setup` to compare within."""
        rows = [
            scored.labels | score | {"final": scored.final, "setup": setup_of(scored.labels)}
            for scored in self.sets
            for score in scored.record["scores"]
        ]
        table = pd.DataFrame(rows, columns=[*COLUMNS, "final", "setup"])
        numbers = dict.fromkeys(["value", "ci_low", "ci_high"], "float64")
        return table.astype(
            {"seed": "Int64", "step": "Int64", "english_control": "boolean", "final": bool, **numbers}
        )

    @cached_property
    def trained(self) -> pd.DataFrame:
        """The rows of the models' decoders."""
        return self.table[self.table.system.isin(DECODERS)]

    @cached_property
    def final(self) -> pd.DataFrame:
        """The models' last test scores, averaged over seeds: by cell and setup, a column a metric."""
        return _wide(self.trained[self.trained.final], [*CELL, "setup"])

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
        return _lines(scored for scored in self.sets if scored.final)

    @cached_property
    def earlier_lines(self) -> pd.DataFrame:
        """The same for the other sets, with fewer scores."""
        return _lines(scored for scored in self.sets if not scored.final)

    @cached_property
    def arcs(self) -> pd.DataFrame:
        """A row for each arc of each test line, under the models' last checkpoints and under `copy`."""
        frames = [
            scored.arcs.assign(**scored.labels, setup=setup_of(scored.labels))
            for scored in self.sets
            if scored.final and scored.labels["system"] in (*DECODERS, "copy") and len(scored.arcs)
        ]
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def setup_of(labels: dict[str, Any]) -> str:
    """Languages are compared only where decoder, objective and kind of base model are the same."""
    if "objective" not in labels:
        return f"{labels['system']} (English control)" if labels.get("english_control") else labels["system"]
    control = ", English control" if labels["english_control"] else ""
    return f"{labels['system']} ({labels['objective']} objective{control})"


def _lines(sets: Iterable[ScoredSet]) -> pd.DataFrame:
    frames = []
    for scored in sets:
        columns = {one["metric"]: one["per_line"] for one in scored.record["scores"] if one["per_line"]}
        if columns:
            counts = {
                name: scored.record[name] for name in ("words", "predicted_words") if name in scored.record
            }
            frame = pd.DataFrame(columns | counts, dtype=float).rename_axis("line").reset_index()
            frames.append(frame.assign(**scored.labels, setup=setup_of(scored.labels)))
    if not frames:
        return pd.DataFrame(columns=[*CELL, "seed", "step", "split", "system", "setup", "line", "words"])
    return pd.concat(frames, ignore_index=True)


def _wide(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    return rows.groupby([*keys, "metric"], sort=False).value.mean().unstack(sort=False).reset_index()


def _without_secrets(value: Any) -> Any:
    """A study's folder is made to be passed on, so its manifest holds no URL's key."""
    if isinstance(value, dict):
        return {key: _without_secrets(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_without_secrets(inner) for inner in value]
    return without_secrets(value) if isinstance(value, str) else value
