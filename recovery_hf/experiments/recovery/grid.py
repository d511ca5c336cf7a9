"""The cells and runs of a study, their controls, and where each is stored."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.experiments.recovery.config import StudyConfig, StudyCorpus
from recovery_hf.languages.hop import NoHop
from recovery_hf.languages.reverse import NoReverse
from recovery_hf.languages.shuffle import NoShuffle
from recovery_hf.pairs.options import Splits, Units
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.training.config import Finetuning, Pretraining

# A language's control has the same tokens and markers, left in order.
_CONTROL_BY_MARKERS = {control.markers: control.name for control in (NoShuffle, NoReverse, NoHop)}
CONTROLS = tuple(_CONTROL_BY_MARKERS.values())


@dataclass(frozen=True)
class Settled:
    """What a corpus's text decided. `units` are those of the rules that have no unit of their own."""

    lang: str | None
    units: Units
    scoring: ScoreConfig


@dataclass(frozen=True, kw_only=True)
class Cell:
    """A corpus, a language and a size: one dataset, and a run for each seed.

    `base_seed` is the seed whose base model lies in `base`, or None if all seeds share that one.
    """

    corpus: str
    language: str
    size: int | None
    folder: Path
    train: Corpus
    test: Corpus | None
    extra: tuple[Corpus, ...]
    splits: Splits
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
    def base_models(self) -> list[Path]:
        """Those that are begun, of any seed."""
        return sorted(self.folder.glob("base*/"))

    @property
    def references(self) -> Path:
        return self.folder / "references"

    def prompted(self, name: str) -> Path:
        return self.folder / "prompted" / name


@dataclass(frozen=True)
class Run:
    cell: Cell
    seed: int

    @property
    def folder(self) -> Path:
        return self.cell.folder / f"seed-{self.seed}"

    @property
    def base_model(self) -> Path:
        if self.cell.base_seed in (None, self.seed):
            return self.cell.folder / "base"
        return self.cell.folder / f"base-{self.seed}"

    @property
    def models(self) -> list[Path]:
        """The folder of each model that the run trains."""
        folders = [self.base_model] if self.cell.pretraining else []
        return [*folders, self.folder] if self.cell.fine_tunes else folders

    @property
    def failure(self) -> Path:
        """Holds the reason while the run's last attempt stands as failed."""
        return self.cell.folder / f"seed-{self.seed}.failed.txt"

    def __str__(self) -> str:
        size = f"{self.cell.size:,}" if self.cell.size else "all"
        return f"{self.cell.corpus}, {self.cell.language}, {size} lines, seed {self.seed}"


Part = TypeVar("Part", Run, Cell)


def runs_of(
    config: StudyConfig, out: Path, settled: Mapping[str, Settled] | None = None, base_seed: int | None = None
) -> list[Run]:
    """The grid. Until its corpora are `settled`, each cell has the units and scoring that the user gave."""
    if base_seed is None and not config.shared_base_model:
        base_seed = config.seeds[0]
    cells = []
    for corpus in config.corpora:
        text = settled[corpus.name] if settled else _as_given(config, corpus)
        for size in dict.fromkeys(config.train_sizes or corpus.train_by_size or [None]):
            for language in config.languages:
                if not config.only or any(part.has(corpus.name, language, size) for part in config.only):
                    cells.append(_cell(config, out, corpus, language, size, text, base_seed))
    _refuse_unused(config, cells)
    return [Run(cell, seed) for cell in cells for seed in config.seeds]


def _as_given(config: StudyConfig, corpus: StudyCorpus) -> Settled:
    units = Units(corpus.unit or config.unit, corpus.tokenizer or config.tokenizer)
    return Settled(corpus.lang or config.lang or config.scoring.lang, units, config.scoring)


def _cell(
    config: StudyConfig,
    out: Path,
    corpus: StudyCorpus,
    language: str,
    size: int | None,
    text: Settled,
    base_seed: int | None,
) -> Cell:
    train = corpus.train or corpus.train_by_size.get(size or 0)
    if train is None:
        raise RecoveryError(f"The corpus {corpus.name} has no entry for {size} in train_by_size.")
    recipe = config.recipe(language, size)
    splits = Splits(
        seed=config.data_seed,
        train_size=size if corpus.train else None,
        validation_share=config.validation_share,
        test_size=None if corpus.test else config.test_size,
    )
    return Cell(
        corpus=corpus.name,
        language=language,
        size=size,
        folder=out / "runs" / corpus.name / language / str(size or "all"),
        train=train,
        test=corpus.test,
        extra=corpus.extra,
        splits=splits,
        lang=text.lang,
        units=text.units,
        scoring=text.scoring,
        pretraining=None if recipe.base_model else config.pretraining(language),
        recipe=recipe,
        base_seed=base_seed,
        fine_tunes=not config.pretrain_only,
    )


def _refuse_unused(config: StudyConfig, cells: list[Cell]) -> None:
    used = {value for cell in cells for value in (cell.corpus, cell.language, cell.size)}
    for value in (*(corpus.name for corpus in config.corpora), *config.languages, *config.train_sizes):
        if value not in used:
            raise RecoveryError(f"`only` leaves no run for {value}. Add it there, or set `only: []`.")


def control_of(
    cell: Cell, markers: Sequence[str], unit: str, grid: Sequence[Cell], config: StudyConfig
) -> Cell:
    """A cell of the `grid` if one will do, which may be `cell` itself. Otherwise one that only pre-trains."""
    name = _CONTROL_BY_MARKERS.get(tuple(markers), NoShuffle.name)
    # Languages share a control unless their units or recipes differ.
    folder = name
    if unit == cell.units.unit:
        for other in grid:
            if other.language == name and other.text == cell.text and other.pretraining == cell.pretraining:
                return other
    else:
        folder += f"-by-{unit}"
    if cell.pretraining != config.pretrain:
        folder += f"-for-{cell.language}"
    return replace(
        cell,
        language=name,
        folder=cell.folder.parents[3] / "controls" / cell.corpus / folder / cell.folder.name,
        units=replace(cell.units, unit=unit),  # type: ignore[arg-type]
        recipe=config.train,
        fine_tunes=False,
    )


def cells_of(runs: Iterable[Run]) -> list[Cell]:
    return list(dict.fromkeys(run.cell for run in runs))


def shard_of(runs: list[Part], shard: str | None) -> list[Part]:
    """Shard `I/N` takes every N-th run, or cell. I may count from 0 or from 1, since shard N is shard 0."""
    if shard is None:
        return runs
    index, _, count = shard.partition("/")
    are_numbers = len(shard) < 20 and index.isdecimal() and count.isdecimal()
    if not are_numbers or int(count) == 0 or int(index) > int(count):
        raise RecoveryError(f"A shard is I/N with I from 0 to N, such as 3/8, not {shard!r}.")
    return runs[int(index) % int(count) :: int(count)]
