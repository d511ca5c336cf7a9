"""The settings of a study: a grid, the recipes that its runs share, and how they are scored."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from recovery_hf.core.errors import RecoveryError, check_kind, checked_path
from recovery_hf.core.lang import checked_lang
from recovery_hf.corpora.corpus import Corpus, is_url
from recovery_hf.decoding.config import Observer, Prompting, Search
from recovery_hf.decoding.systems import SYSTEMS, Decoder, Reference
from recovery_hf.languages.options import ParserOptions
from recovery_hf.pairs.options import Units
from recovery_hf.runs.config import (
    MANY,
    MAX_SEED,
    at_home,
    build,
    check_limit,
    check_ranges,
    inherited_field,
    option,
    over_preset,
    overlay,
    own_settings,
)
from recovery_hf.runs.resuming import with_inherited
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.training.config import Finetuning, Pretraining

KIND = "study"
_OWN_SYSTEMS = (*SYSTEMS, "input", "original", "likelihood")


@dataclass(frozen=True)
class StudyCorpus:
    """`train` is cut to each of the study's sizes. Or `train_by_size` has a whole corpus for each.

    The `extra` corpora add training lines, and never give a validation or test line. `unit` and `tokenizer`
    take the place of the study's.
    """

    name: str
    train: Corpus | None = None
    train_by_size: dict[int, Corpus] = field(default_factory=dict)
    test: Corpus | None = None
    extra: tuple[Corpus, ...] = ()
    unit: Literal["subword", "token", "word", "character"] | None = None
    tokenizer: str | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]*", self.name):
            raise RecoveryError(
                f"The corpus name {self.name!r} may hold only letters, digits, `_`, `.` and `-`."
            )
        if bool(self.train) == bool(self.train_by_size):
            raise RecoveryError(f"Give the corpus {self.name} either `train` or `train_by_size`.")
        if not all(1 <= size <= MANY for size in self.train_by_size):
            raise RecoveryError(f"The sizes in train_by_size of {self.name} must be from 1 to {MANY:,}.")

    @property
    def lang(self) -> str | None:
        """The natural language, if the user named it for the training text."""
        corpora = [self.train] if self.train else self.train_by_size.values()
        return next((corpus.lang for corpus in corpora if corpus.lang), None)


@dataclass(frozen=True, kw_only=True)
class PromptedSystem(Prompting, Search):
    """A causal LM that the study does not train. It is asked for each test line."""

    model: str
    decoder: Decoder = "free"
    name: str = ""

    def __post_init__(self) -> None:
        Prompting.__post_init__(self)
        Search.__post_init__(self)
        usual = re.sub(r"[^\w-]", "_", f"{Path(self.model).name}-{self.shots}-shot-{self.decoder}")
        object.__setattr__(self, "name", self.name or usual)
        if not re.fullmatch(r"[\w-]{1,100}", self.name) or self.name in _OWN_SYSTEMS:
            raise RecoveryError(
                f"The system's name {self.name!r} may hold only letters, digits, `_` and `-`, and may be "
                f"none of {', '.join(_OWN_SYSTEMS)}."
            )


@dataclass(frozen=True)
class GridPart:
    """Some cells of the grid. A key that is left out stands for all of its values."""

    corpora: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()
    train_sizes: tuple[int, ...] = ()

    def has(self, corpus: str, language: str, size: int | None) -> bool:
        axes = (corpus, self.corpora), (language, self.languages), (size, self.train_sizes)
        return all(value in chosen for value, chosen in axes if chosen)


@dataclass(frozen=True, kw_only=True)
class StudyConfig(Units):
    corpora: tuple[StudyCorpus, ...]
    languages: tuple[str, ...] = option(
        (),
        "Rules that perturb the text, such as local-shuffle-w3, and not natural languages (for those, see "
        "--lang). `recovery-hf languages` lists them.",
    )
    lang: str | None = option(None, "The text's natural language, such as de. Default: detected.")
    train_sizes: tuple[int, ...] = option(
        (), "Lines for training and validation. Default: all.", least=1, most=MANY
    )
    seeds: tuple[int, ...] = option(
        (0,), "Training seeds, one run for each. They do not change the data.", least=0, below=2**32
    )
    architectures: tuple[str, ...] = option((), "Pre-train each of these model types, such as gpt2,llama.")
    minimal_pairs: tuple[str, ...] = option((), "Files of minimal pairs, on which each base model is tested.")
    data_seed: int = option(0, "The seed of the splits and perturbations.", least=0, most=MAX_SEED)
    validation_share: float = option(0.1, "The share of the training lines held out.", least=0, below=1)
    test_size: int | None = option(
        None, "Test lines, where a corpus has no test set of its own.", least=1, most=MANY
    )
    steps_at_size: int | None = option(
        None,
        "The steps are for this many training lines. Other sizes train for as many epochs.",
        least=1,
        most=MANY,
    )
    max_train_size: int | None = option(
        None, "Without train_sizes, a larger corpus gives a random sample of this size.", least=1, most=MANY
    )
    full_steps_from: int | None = option(
        None,
        "Below this many training lines, a preset's steps shrink with the square root of the size.",
        least=1,
        most=MANY,
    )
    references: tuple[Reference, ...] = option(
        ("copy", "inverse", "ngram"), "Reference systems, each run where it applies. `copy` always runs."
    )
    perplexity_every_checkpoint: bool = option(
        True, "If off, only the last test predictions get a perplexity."
    )
    pretrain_only: bool = option(False, "Only pre-train, and compare how easily the languages are learned.")
    controls: bool = option(True, "Pre-train each language's control too: the same tokens, left in order.")
    shared_base_model: bool = option(False, "Let all seeds share one pre-trained base model.")
    checks: bool = option(True, "Refuse garbled text, and a rule that changes almost nothing.")
    only: tuple[GridPart, ...] = ()
    prompted: tuple[PromptedSystem, ...] = ()
    parsing: ParserOptions = field(default_factory=ParserOptions)
    pretrain: Pretraining | None = None
    train: Finetuning = field(default_factory=Finetuning)
    overrides: dict[str, dict[str, Any]] = field(default_factory=dict)
    observer: Observer = field(default_factory=Observer)
    scoring: ScoreConfig = field(default_factory=ScoreConfig)
    inherited: dict[str, Any] | None = inherited_field()

    def __post_init__(self) -> None:
        check_ranges(self)
        if self.lang is not None:
            object.__setattr__(self, "lang", checked_lang(self.lang))
        names = [corpus.name for corpus in self.corpora]
        for axis, values in {"corpora": names, "languages": self.languages, "seeds": self.seeds}.items():
            if not values or len(set(values)) < len(values):
                raise RecoveryError(f"{axis} must list at least one entry, and none twice.")
        sizes = sum(len(self.train_sizes or corpus.train_by_size) or 1 for corpus in self.corpora)
        check_limit("The number of runs", sizes * len(self.languages) * len(self.seeds), 100_000)
        if self.train.seed:
            raise RecoveryError("A study takes its seeds from `seeds`, not from `train.seed`.")
        if any(recipe and recipe.sft.get("push_to_hub") for recipe in (self.pretrain, self.train)):
            raise RecoveryError("A study's runs would push to one repository. Use `publish study` instead.")
        if self.pretrain and self.train.base_model:
            raise RecoveryError("Give `pretrain` or `train.base_model`, not both. Set `pretrain: null`.")
        for name in ("architectures", "minimal_pairs"):
            if getattr(self, name) and not self.pretrain:
                raise RecoveryError(f"`{name}` needs a recipe under `pretrain`, such as {{preset: quick}}.")
        if (
            self.minimal_pairs
            and self.pretrain
            and not (self.pretrain.steps and self.pretrain.validation_lines)
        ):
            raise RecoveryError("`minimal_pairs` needs base models with some steps and validation_lines.")
        if self.pretrain_only:
            if not (self.pretrain and self.pretrain.steps):
                raise RecoveryError("pretrain_only needs a recipe under `pretrain`, such as {preset: quick}.")
            if not (self.pretrain.validation_lines and self.validation_share):
                raise RecoveryError("pretrain_only measures on validation lines, and there would be none.")
            if self.prompted or any("base_model" in own for own in self.overrides.values()):
                raise RecoveryError("With pretrain_only, `prompted` and `base_model` would do nothing.")
        if len({system.name for system in self.prompted}) < len(self.prompted):
            raise RecoveryError("Two systems under `prompted` have one name. Give each a `name` of its own.")
        if len({bool(corpus.train and corpus.train.id_column) for corpus in self.corpora}) > 1:
            raise RecoveryError("Give every corpus an id_column, or none: it makes them share their splits.")
        for language in self.overrides:
            self.recipe(language)
            self.pretraining(language)

    @property
    def reference_systems(self) -> list[str]:
        return list(dict.fromkeys(["copy", *self.references]))

    def corpus(self, name: str) -> StudyCorpus:
        return next(corpus for corpus in self.corpora if corpus.name == name)

    def pretraining(self, language: str) -> Pretraining | None:
        """The pre-training recipe of one language."""
        own = self.overrides.get(language, {}).get("pretrain")
        if own is None:
            return self.pretrain
        if not (self.pretrain and isinstance(own, Mapping)):
            raise RecoveryError(
                f"overrides.{language}.pretrain takes keys that change the study's `pretrain`."
            )
        return build(Pretraining, asdict(self.pretrain) | dict(own))

    def recipe(self, language: str, size: int | None = None) -> Finetuning:
        """The fine-tuning recipe of one language at one size."""
        own = {key: value for key, value in self.overrides.get(language, {}).items() if key != "pretrain"}
        recipe = build(Finetuning, asdict(self.train) | own)
        if not (size and self.steps_at_size):
            return recipe
        scale = size / self.steps_at_size
        return replace(
            recipe,
            steps=max(1, round(recipe.steps * scale)),
            warmup_steps=round(recipe.warmup_steps * scale),
            save_every=max(1, round(recipe.save_every * scale)),
        )


def load_study(
    source: str | Path = "quickstart",
    settings: Mapping[str, Any] | None = None,
    data_dir: str | Path | None = None,
) -> StudyConfig:
    """A preset or a YAML file, with `settings` laid over it. `data_dir` holds copies of its downloads."""
    check_kind("settings", settings or {}, Mapping)
    own = overlay(own_settings(source, "study"), settings or {})
    merged = over_preset(own, "study")
    for command in ("pretrain", "train"):
        if isinstance(merged.get(command), dict):
            merged[command] = over_preset(merged[command], command)
    if isinstance(merged.get("corpora"), list):
        folder = checked_path("data_dir", data_dir) if data_dir else None
        merged["corpora"] = [_in_full(entry, folder) for entry in merged["corpora"]]
        if folder:
            own["corpora"] = merged["corpora"]
    return with_inherited(build(StudyConfig, merged), own)


def _in_full(entry: Any, data_dir: Path | None) -> Any:
    """Spell out the short forms: a bare source for a whole entry, or for one of its corpora."""

    def corpus(value: Any) -> Any:
        options = {"source": value} if isinstance(value, str) else value
        if not (isinstance(options, dict) and isinstance(options.get("source"), str)):
            return options
        options = shared | options
        # Under `data_dir`, one file of this name may stand for the chosen members of an archive.
        name = options.pop("local_copy", None)
        if data_dir is None:
            return options
        copy = _local_copy(str(name), data_dir) if name else None
        if copy and Path(copy).exists():
            return options | {"source": copy, "members": (), "paragraphs": False}
        return options | {"source": _local_copy(options["source"], data_dir)}

    if isinstance(entry, str):
        entry = {"train": entry}
    elif isinstance(entry, dict) and "source" in entry:
        outer = {key: entry[key] for key in ("name", "unit", "tokenizer") if key in entry}
        entry = outer | {"train": {key: value for key, value in entry.items() if key not in outer}}
    if not isinstance(entry, dict):
        return entry
    # A `lang` beside the name is that of each of the entry's texts.
    entry = dict(entry)
    shared = {"lang": entry.pop("lang")} if "lang" in entry else {}
    entry |= {key: corpus(entry[key]) for key in ("train", "test") if key in entry}
    if isinstance(entry.get("extra"), list):
        entry["extra"] = [corpus(value) for value in entry["extra"]]
    if isinstance(entry.get("train_by_size"), dict):
        entry["train_by_size"] = {size: corpus(value) for size, value in entry["train_by_size"].items()}
    if "name" not in entry and isinstance(entry.get("train"), dict):
        entry["name"] = build(Corpus, entry["train"]).name
    return entry


def _local_copy(source: str, data_dir: Path) -> str:
    """A path that leads nowhere is tried under `data_dir`. Failing that, and for a URL, its name is."""
    path = Path(urlsplit(source).path if is_url(source) else at_home(source))
    if not is_url(source):
        if (data_dir / path).exists() and not path.exists():
            return str(data_dir / path)
        if path.exists() or not path.suffix:
            return source
    found = sorted(data_dir.rglob(path.name))
    if len(found) != 1 and is_url(source):
        raise RecoveryError(f"{data_dir} must hold one file named {path.name}, and it holds {len(found)}.")
    return str(found[0]) if len(found) == 1 else source
