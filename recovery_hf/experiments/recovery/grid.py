"""The cells and runs of a study, their controls, and where each is stored."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.experiments.recovery.config import StudyConfig
from recovery_hf.languages.hop import NoHop
from recovery_hf.languages.reverse import NoReverse
from recovery_hf.languages.shuffle import NoShuffle
from recovery_hf.languages.trees import NoReorder
from recovery_hf.pairs.options import Units
from recovery_hf.runs.storage import is_finished
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.training.config import Finetuning, Pretraining

# A language's control has the same tokens and markers, left in order.
_CONTROL_BY_MARKERS = {control.markers: control.name for control in (NoShuffle, NoReverse, NoHop)}


@dataclass(frozen=True)
class Settled:
    """What a corpus's text decided. `units` are those of the rules that have no unit of their own."""

    lang: str | None
    units: Units
    scoring: ScoreConfig


@dataclass(frozen=True, kw_only=True)
class Cell:
    """A corpus, a language and a size in the `study`: one dataset, and a run for each seed.

    `base_seed` is the seed whose base model lies in `base`, or None if all seeds share that one.
    """

    study: StudyConfig = field(compare=False, repr=False)
    corpus: str
    language: str
    size: int | None
    folder: Path
    train: Corpus
    lang: str | None
    units: Units
    scoring: ScoreConfig
    pretraining: Pretraining | None
    recipe: Finetuning
    base_seed: int | None
    fine_tunes: bool

    @property
    def text(self) -> tuple[str, int | None]:
        """Cells with the same value have the same lines in each split."""
        return self.corpus, self.size

    @property
    def dataset(self) -> Path:
        return self.folder / "dataset"

    @property
    def references(self) -> Path:
        return self.folder / "references"

    def prompted(self, name: str) -> Path:
        return self.folder / "prompted" / name


@dataclass(frozen=True)
class Run:
    """`architecture` is empty for that of the cell's own recipe. Any other ends the names of its folders."""

    cell: Cell
    seed: int
    architecture: str = ""

    @property
    def pretraining(self) -> Pretraining | None:
        recipe = self.cell.pretraining
        return recipe and replace(recipe, architecture=self.architecture or recipe.architecture)

    @property
    def folder(self) -> Path:
        return self._path(f"seed-{self.seed}")

    @property
    def base_model(self) -> Path:
        return self._path("base" if self.cell.base_seed in (None, self.seed) else f"base-{self.seed}")

    def _path(self, name: str) -> Path:
        return self.cell.folder / (f"{name}.{self.architecture}" if self.architecture else name)

    @property
    def is_trained(self) -> bool:
        return is_finished(self.folder if self.cell.fine_tunes else self.base_model)

    @property
    def failure(self) -> Path:
        """Holds the reason while the run's last attempt stands as failed."""
        return self.cell.folder / f"{self.folder.name}.failed.txt"

    def __str__(self) -> str:
        size = f"{self.cell.size:,}" if self.cell.size else "all"
        name = f"{self.cell.corpus}, {self.cell.language}, {size} lines, seed {self.seed}"
        return f"{name}, {self.architecture}" if self.architecture else name


def grid_of(
    config: StudyConfig, out: Path, settled: Mapping[str, Settled], base_seed: int | None
) -> Iterator[Cell]:
    for corpus in config.corpora:
        for size in dict.fromkeys(config.train_sizes or corpus.train_by_size or [None]):
            for language in config.languages:
                if config.only and not any(part.has(corpus.name, language, size) for part in config.only):
                    continue
                train = corpus.train or corpus.train_by_size.get(size or 0)
                if train is None:
                    raise RecoveryError(f"The corpus {corpus.name} has no entry for {size} in train_by_size.")
                recipe = config.recipe(language, size)
                yield Cell(
                    study=config,
                    corpus=corpus.name,
                    language=language,
                    size=size,
                    folder=out / "runs" / corpus.name / language / str(size or "all"),
                    train=train,
                    lang=settled[corpus.name].lang,
                    units=settled[corpus.name].units,
                    scoring=settled[corpus.name].scoring,
                    pretraining=None if recipe.base_model else config.pretraining(language),
                    recipe=recipe,
                    base_seed=base_seed,
                    fine_tunes=not config.pretrain_only,
                )


def control_of(
    cell: Cell, markers: Sequence[str], unit: str, annotation: str | None, grid: Iterable[Cell]
) -> Cell:
    """A cell of the `grid` if one will do, which may be `cell` itself. Otherwise one that only pre-trains.

    `annotation` says where the rule gets its trees, if it reads any: `gold`, or else from a parser.
    """
    name = _CONTROL_BY_MARKERS.get(tuple(markers), NoShuffle.name)
    # A parser has words of its own, such as "do" and "n't". Minimal pairs are parsed even beside a treebank.
    if unit == "word" and annotation and (annotation != "gold" or cell.study.minimal_pairs):
        name = NoReorder.name
    # Languages share a control unless their units or recipes differ.
    folder = name
    if unit == cell.units.unit or name == NoReorder.name:
        for other in grid:
            if other.language == name and other.text == cell.text and other.pretraining == cell.pretraining:
                return other
    else:
        folder += f"-by-{unit}"
    if cell.pretraining != cell.study.pretrain:
        folder += f"-for-{cell.language}"
    return replace(
        cell,
        language=name,
        folder=cell.folder.parents[3] / "controls" / cell.corpus / folder / cell.folder.name,
        units=replace(cell.units, unit=unit),  # type: ignore[arg-type]
        recipe=cell.study.train,
        fine_tunes=False,
    )


def runs_of(cells: Iterable[Cell]) -> list[Run]:
    return [
        Run(cell, seed, name) for cell in cells for name in _architectures(cell) for seed in cell.study.seeds
    ]


def _architectures(cell: Cell) -> list[str]:
    if not (cell.pretraining and cell.study.architectures):
        return [""]
    own = cell.pretraining.architecture
    return ["" if name == own else name for name in dict.fromkeys(cell.study.architectures)]


def cells_of(runs: Iterable[Run]) -> list[Cell]:
    return list(dict.fromkeys(run.cell for run in runs))


def failures_of(runs: Iterable[Run]) -> dict[Run, str]:
    return {run: run.failure.read_text("utf-8") for run in runs if run.failure.exists()}
