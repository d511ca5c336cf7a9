"""The settings of `recovery-hf redundancy`, from a config or from a table of labelled texts."""

import codecs
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, get_args

from recovery_hf.core.errors import RecoveryError, unknown
from recovery_hf.corpora.corpus import COMPRESSED, GRAMMAR, Corpus, without_secrets
from recovery_hf.experiments.redundancy.grammar import SENTENCES_PER_TYPE
from recovery_hf.experiments.redundancy.recipes import Estimation, Reordering
from recovery_hf.experiments.redundancy.tasks import TASKS, Task
from recovery_hf.runs.config import (
    MANY,
    Settings,
    build,
    check_limit,
    check_ranges,
    inherited_field,
    option,
    over_preset,
    overlay,
)
from recovery_hf.runs.resuming import resumed, with_inherited
from recovery_hf.runs.storage import begun

KIND = "redundancy study"
StageName = Literal["pairs", "model", "validation", "grammar", "consistency", "pmi", "regression", "report"]
STAGES: tuple[StageName, ...] = get_args(StageName)
Comparison = Literal["order_information", "redundancy", "released_code", "placebo"]
NEEDS_NUMPYRO = "The regression needs numpyro: install `recovery-hf[regression]` and run the same command."
TABLE_ITEMS = 300
_TABLES = (".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx", ".xls")


@dataclass(frozen=True, kw_only=True)
class Regression:
    predictor: Literal["pmi", "pmi_per_word", "log2_q", "order_information", "redundancy"] = "pmi_per_word"
    scale: int = option(2, "A coefficient is for this many standard deviations.", least=1, most=2)
    length_slopes: bool = option(True, "Let the effect of length vary by task.")
    comparisons: tuple[Comparison, ...] = option(get_args(Comparison), "More fits, to stand beside it.")
    chains: int = option(4, "Markov chains.", least=2, most=256)
    warmup: int = option(1000, "Warm-up steps of each.", least=10, most=10**6)
    draws: int = option(1000, "Draws from each.", least=10, most=10**6)

    def __post_init__(self) -> None:
        check_ranges(self)
        check_limit("chains × (warmup + draws)", self.chains * (self.warmup + self.draws), 10**7)


@dataclass(frozen=True, kw_only=True)
class RedundancyConfig:
    out: str = option("redundancy", "The output folder. An unfinished one is resumed.")
    stages: tuple[StageName, ...] = option((), f"Run only these of: {', '.join(STAGES)}.")
    data_dir: str | None = option(None, "Local copies: wikipedia/sentences.* and nlu/TASK/validation.*.")
    lang: str | None = option(None, "The texts' natural language, such as de. Default: found from each.")
    reordering_model: str | None = option(None, "Use this Hub id or folder, and train no reordering model.")
    classifier: str = option("google/flan-t5-base", "The classifier of each task that names none.")
    classifier_precision: Literal["fp32", "bf16", "fastest"] = option(
        "fp32", "`fastest` is bf16 where the hardware has it. That can change an answer that was a near tie."
    )
    items: int | None = option(
        None, "Items sampled from each task that sets none. Default: all.", least=1, most=MANY
    )
    scramblings: int = option(6, "Scramblings of each sentence.", least=1, below=1000)
    reconstructions: int | None = option(
        None, "How many scramblings of a task's sentence are reconstructed. Default: all.", least=1, most=999
    )
    reconstructed_sentences: int | None = option(
        None, "Reconstruct a random N of each task's sentences. Default: all.", least=1, most=MANY
    )
    validation_sentences: int = option(1000, "Held-out sentences in the corpus estimate.", least=1, most=MANY)
    grammar_sentences: int = option(
        SENTENCES_PER_TYPE, "Sentences of each type in the grammar check.", least=4, most=SENTENCES_PER_TYPE
    )
    seed: int = option(0, "The data seed: samples, splits, scramblings and chains.", least=0, below=2**32)
    corpus: Corpus = field(default_factory=lambda: Corpus(GRAMMAR))
    training: Reordering = field(default_factory=Reordering)
    estimation: Estimation = field(default_factory=Estimation)
    regression: Regression = field(default_factory=Regression)
    tasks: tuple[Task, ...] = ()
    inherited: dict | None = inherited_field()

    def __post_init__(self) -> None:
        check_ranges(self)
        names = [task.name.casefold() for task in self.tasks]
        if len(set(names)) < len(names):
            raise RecoveryError(f"Two tasks are called {max(names, key=names.count)}. Rename one.")
        if (self.reconstructions or 0) > self.scramblings:
            raise RecoveryError(f"reconstructions must not exceed scramblings ({self.scramblings}).")
        bag = not self.reordering_model and self.training.objective == "bag"
        if bag and (self.estimation.decoder == "free" or self.estimation.renormalise is False):
            raise RecoveryError(
                "A model with the bag objective needs the `bag` decoder and a renormalised q."
            )


def load_redundancy(own: Settings) -> RedundancyConfig:
    """The user's `own` settings over their preset, or those that their output folder was begun with."""
    config = build(RedundancyConfig, _with_whole_tasks(over_preset(own, "redundancy")))
    config, out = with_inherited(config, own), Path(config.out)
    manifest = begun(out)
    if not manifest or manifest["kind"] != KIND or "config" not in manifest:
        return config
    return resumed(config, out, _with_whole_tasks(manifest["config"]), manifest["inherited"])


def redundancy_config(settings: Settings, only: Sequence[str] = ()) -> RedundancyConfig:
    return filled_in(build(RedundancyConfig, _with_whole_tasks(settings)), only)


def filled_in(config: RedundancyConfig, only: Sequence[str] = ()) -> RedundancyConfig:
    """The corpus and each task with what they leave to the study. With `only`, just those tasks."""
    tasks = list(config.tasks)
    if only:
        named = {task.name: task for task in tasks}
        tasks = [named.get(name) or build(Task, _task_settings(name, *named)) for name in only]
    tasks = [
        replace(
            task,
            classifier=task.classifier or config.classifier,
            items=task.items or config.items,
            lang="en" if task.source == GRAMMAR else task.lang or config.lang,
        )
        for task in tasks
    ]
    corpus = replace(
        config.corpus, lang="en" if config.corpus.synthetic else config.corpus.lang or config.lang
    )
    config = replace(config, corpus=corpus, tasks=tuple(tasks))
    return config if config.data_dir is None else _local(config, Path(config.data_dir))


def _with_whole_tasks(settings: Settings) -> Settings:
    if "tasks" not in settings:
        return settings
    if not isinstance(settings["tasks"], list | tuple):
        raise RecoveryError("`tasks` must be a list of names, or of tasks with a `name` and a `source`.")
    return {**settings, "tasks": [_task_settings(entry) for entry in settings["tasks"]]}


def _task_settings(entry: Any, *others: str) -> dict[str, Any]:
    given = dict(entry) if isinstance(entry, Mapping) else {"name": str(entry)}
    name = str(given.get("name"))
    if "source" not in given and "name" in given and name not in TASKS:
        raise RecoveryError(
            f"{unknown('task', name, [*TASKS, *others])} A task of your own needs a `source`."
        )
    for key in ("labels", "classifier_labels", "answers"):
        if isinstance(pairs := given.get(key), Mapping):
            if any(isinstance(word, bool) for pair in pairs.items() for word in pair):
                raise RecoveryError(f"In {key} of {name}, put quotes round yes, no, true and false.")
            given[key] = {str(label): str(meaning) for label, meaning in pairs.items()}
    if "column" in given:
        if "texts" in given:
            raise RecoveryError(f"The task {name} has both `column` and `texts`. Keep one.")
        given["texts"] = given.pop("column")
    if isinstance(given.get("texts"), str | int):
        given["texts"] = [given["texts"]]
    # A column may go by its number.
    for key in given.keys() & {"texts", "choices"}:
        if isinstance(given[key], list):
            given[key] = [str(column) if type(column) is int else column for column in given[key]]
    if type(given.get("label")) is int:
        given["label"] = str(given["label"])
    return TASKS.get(name, {}) | given


def _local(config: RedundancyConfig, folder: Path) -> RedundancyConfig:
    """Point the sources that the presets download at their copies in `folder`."""
    corpus, tasks = config.corpus, list(config.tasks)
    if corpus.source == "wikimedia/wikipedia" and not config.reordering_model:
        source = _copy(folder / "wikipedia", "sentences")
        corpus = replace(corpus, source=source, config=None, split=None, first=None, sentences=False)
    for index, task in enumerate(tasks):
        if task.source != GRAMMAR and task.source == TASKS.get(task.name, {}).get("source"):
            inside = folder / "nlu" / task.name
            train = _copy(inside, "train") if any(inside.glob("train.*")) else None
            tasks[index] = replace(task, source=_copy(inside, task.split), config=None, train_source=train)
    return replace(config, corpus=corpus, tasks=tuple(tasks))


def _copy(folder: Path, stem: str) -> str:
    files = sorted(folder.glob(f"{stem}.*"))
    if len(files) != 1:
        raise RecoveryError(f"--data-dir needs one file {folder / stem}.*, and there are {len(files)}.")
    return str(files[0])


def is_table(source: str) -> bool:
    """A JSON file may be a config too, but a config is never a list."""
    path = Path(source).expanduser()
    if path.suffix.lower() == ".json" and path.is_file():
        with path.open("rb") as file:
            return file.read(1000).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")
    return _file_name(source).suffix.lower() in _TABLES


def table_settings(source: str, task: Settings, given: Settings) -> dict[str, Any]:
    """One task, named for its file. No reordering model is trained: without one, consistency is all."""
    name = "-".join(re.findall(r"[A-Za-z0-9]+", _file_name(source).stem)) or "task"
    if name in TASKS:
        name = f"my-{name}"  # Else the built-in task would lend it its columns and labels.
    settings = {
        "out": f"redundancy-{name}",
        "items": TABLE_ITEMS,
        "tasks": [{"name": name, "source": source, **task}],
    }
    if given.get("reordering_model"):
        settings.update(grammar_sentences=100, reconstructions=1, reconstructed_sentences=100)
    else:
        settings["stages"] = ["consistency", "report"]
    return overlay(settings, given)


def _file_name(source: str) -> Path:
    return Path(re.sub(COMPRESSED.pattern, "", without_secrets(source), flags=re.IGNORECASE))
