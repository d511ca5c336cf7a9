"""The cells and runs of a study, and where each is stored."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from recovery_hf.corpora.corpus import Corpus
from recovery_hf.errors import RecoveryError
from recovery_hf.languages.options import Units
from recovery_hf.pairs.splits import Splits
from recovery_hf.study.config import StudyConfig
from recovery_hf.training.config import Finetuning, Pretraining


@dataclass(frozen=True)
class Cell:
    """A corpus, a language and a size: one dataset, one base model, and a run for each seed."""

    corpus: str
    language: str
    size: int | None
    folder: Path
    train: Corpus
    test: Corpus | None
    extra: tuple[Corpus, ...]
    splits: Splits
    units: Units
    pretraining: Pretraining | None
    recipe: Finetuning

    @property
    def text(self) -> tuple[str, int | None]:
        """Cells with the same value have the same lines in each split."""
        return self.corpus, self.size

    @property
    def dataset(self) -> Path:
        return self.folder / "dataset"

    @property
    def base_model(self) -> Path:
        return self.folder / "base"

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
    def models(self) -> list[Path]:
        """The folder of each model that the run trains."""
        return [self.cell.base_model, self.folder] if self.cell.pretraining else [self.folder]

    @property
    def failure(self) -> Path:
        """Holds the reason while the run's last attempt stands as failed."""
        return self.cell.folder / f"seed-{self.seed}.failed.txt"

    def __str__(self) -> str:
        size = f"{self.cell.size:,}" if self.cell.size else "all"
        return f"{self.cell.corpus}, {self.cell.language}, {size} lines, seed {self.seed}"


Part = TypeVar("Part", Run, Cell)


def runs_of(config: StudyConfig, out: Path) -> list[Run]:
    runs = []
    for corpus in config.corpora:
        units = Units(corpus.unit or config.unit, corpus.tokenizer or config.tokenizer)
        for size in dict.fromkeys(config.train_sizes or corpus.train_by_size or [None]):
            train = corpus.train or corpus.train_by_size.get(size or 0)
            if train is None:
                raise RecoveryError(f"The corpus {corpus.name} has no entry for {size} in train_by_size.")
            splits = Splits(
                seed=config.data_seed,
                train_size=size if corpus.train else None,
                validation_share=config.validation_share,
                test_size=None if corpus.test else config.test_size,
            )
            for language in config.languages:
                folder = out / "runs" / corpus.name / language / str(size or "all")
                recipe = config.recipe(language, size)
                pretraining = None if recipe.base_model else config.pretraining(language)
                data = train, corpus.test, corpus.extra, splits, units
                cell = Cell(corpus.name, language, size, folder, *data, pretraining, recipe)
                runs += [Run(cell, seed) for seed in config.seeds]
    return runs


def cells_of(runs: Iterable[Run]) -> list[Cell]:
    return list(dict.fromkeys(run.cell for run in runs))


def shard_of(runs: list[Part], shard: str | None) -> list[Part]:
    """Shard `I/N` takes every N-th run, or cell. I may count from 0 or from 1, since shard N is shard 0."""
    if shard is None:
        return runs
    index, _, count = shard.partition("/")
    if not (
        len(shard) < 20
        and index.isdecimal()
        and count.isdecimal()
        and int(count) > 0
        and int(index) <= int(count)
    ):
        raise RecoveryError(f"A shard is I/N with I from 0 to N, such as 3/8, not {shard!r}.")
    return runs[int(index) % int(count) :: int(count)]
