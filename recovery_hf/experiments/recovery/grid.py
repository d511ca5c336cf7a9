"""The cells and runs of a study, and where each is stored."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.experiments.recovery.config import StudyConfig
from recovery_hf.languages.options import Units
from recovery_hf.pairs.splits import Splits
from recovery_hf.runs.storage import MANIFEST, read_json
from recovery_hf.training.config import Finetuning, Pretraining


@dataclass(frozen=True)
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
    units: Units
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
        return self.cell.folder / (
            "base" if self.cell.base_seed in (None, self.seed) else f"base-{self.seed}"
        )

    @property
    def models(self) -> list[Path]:
        """The folder of each model that the run trains."""
        return [self.base_model] * bool(self.cell.pretraining) + [self.folder] * self.cell.fine_tunes

    @property
    def failure(self) -> Path:
        """Holds the reason while the run's last attempt stands as failed."""
        return self.cell.folder / f"seed-{self.seed}.failed.txt"

    def __str__(self) -> str:
        size = f"{self.cell.size:,}" if self.cell.size else "all"
        return f"{self.cell.corpus}, {self.cell.language}, {size} lines, seed {self.seed}"


Part = TypeVar("Part", Run, Cell)


def runs_of(config: StudyConfig, out: Path) -> list[Run]:
    runs, base_seed = [], base_seed_entry(config, out).get("base_seed")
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
                if config.only and not any(part.has(corpus.name, language, size) for part in config.only):
                    continue
                folder = out / "runs" / corpus.name / language / str(size or "all")
                recipe = config.recipe(language, size)
                pretraining = None if recipe.base_model else config.pretraining(language)
                data = train, corpus.test, corpus.extra, splits, units
                training = pretraining, recipe, base_seed, not config.pretrain_only
                cell = Cell(corpus.name, language, size, folder, *data, *training)
                runs += [Run(cell, seed) for seed in config.seeds]
    _refuse_unused(config, cells_of(runs))
    return runs


def base_seed_entry(config: StudyConfig, out: Path) -> dict[str, int | None]:
    """For the study's manifest. Release 0.1.0 wrote none, and its studies keep one base model a cell."""
    manifest = read_json(out / MANIFEST) if (out / MANIFEST).is_file() else {}
    if "config" in manifest and "base_seed" not in manifest:
        return {}
    wanted = None if config.shared_base_model else config.seeds[0]
    if not any(out.glob("*/*/*/*/base*/")):
        return {"base_seed": wanted}
    if ((stored := manifest.get("base_seed", wanted)) is None) != config.shared_base_model:
        raise RecoveryError(
            f"{out} was begun with shared_base_model: {str(stored is None).lower()}. Keep that, or choose "
            "another output folder."
        )
    return {"base_seed": stored}


def _refuse_unused(config: StudyConfig, cells: list[Cell]) -> None:
    used = {value for cell in cells for value in (cell.corpus, cell.language, cell.size)}
    for value in (*(corpus.name for corpus in config.corpora), *config.languages, *config.train_sizes):
        if value not in used:
            raise RecoveryError(f"`only` leaves no run for {value}. Add it there, or set `only: []`.")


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
