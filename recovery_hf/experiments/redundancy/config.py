"""The settings of `recovery-hf redundancy` and of its two trainings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, get_args

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.lang import SUMMING_BEAMS
from recovery_hf.corpora.corpus import GRAMMAR, Corpus
from recovery_hf.experiments.redundancy.grammar import SENTENCES_PER_TYPE
from recovery_hf.experiments.redundancy.tasks import TASKS, Task, task_settings
from recovery_hf.runs.config import (
    MANY,
    Settings,
    build,
    check_limit,
    check_ranges,
    inherited_field,
    option,
    over_preset,
)
from recovery_hf.runs.resuming import resumed, with_inherited
from recovery_hf.runs.storage import begun
from recovery_hf.training.config import Optimization

KIND = "redundancy study"
StageName = Literal["pairs", "model", "validation", "grammar", "consistency", "pmi", "regression", "report"]
STAGES: tuple[StageName, ...] = get_args(StageName)
Comparison = Literal["order_information", "redundancy", "released_code", "placebo"]
NEEDS_NUMPYRO = "The regression needs numpyro: install `recovery-hf[regression]` and run the same command."


@dataclass(frozen=True, kw_only=True)
class Recipe(Optimization):
    epochs: int = option(10, "Passes over the training set, unless `steps` is set.", least=1, most=10**5)
    steps: int = option(0, "Optimizer steps. With 0, `epochs` decides.", least=0, most=10**7)
    optimizer: Literal["adamw"] = "adamw"
    save_every: int = option(1000, "Steps between checkpoints.", least=1, most=MANY)
    seed: int = option(0, "Seeds dropout and the order of the examples.", least=0, below=2**32)

    def steps_for(self, examples: int) -> int:
        steps = self.steps or self.epochs * math.ceil(examples / self.batch_size)
        self.check_length(steps)
        return steps


@dataclass(frozen=True, kw_only=True)
class Reordering(Recipe):
    base_model: str = option("google-t5/t5-base", "The T5 to start from: a Hub id or a folder.")
    batch_size: int = option(64, "Pairs a step, over all processes.", least=1, most=10**6)
    learning_rate: float = option(1e-4, "Peak learning rate.", least=0, most=1000)
    objective: Literal["standard", "bag"] = option(
        "standard",
        "`bag` normalises each step over the input's unused words, and leaves the embeddings alone.",
    )
    dropout: float = option(0.1, "Dropout.", least=0, below=1)
    bare_share: float = option(
        0.0, "The share of pairs shown without their opening capital and final full stop.", least=0, below=1
    )


@dataclass(frozen=True, kw_only=True)
class ReorderingConfig(Reordering):
    dataset: str = option("", "A `word-shuffle` pair dataset: a folder or a Hub id.")
    out: str = option("", "The folder for the model. An unfinished one is resumed.")


@dataclass(frozen=True, kw_only=True)
class ClassifierConfig(Recipe):
    task: str = option("", "One of the paper's seven tasks, or a task of the `--tasks-from` file.")
    tasks_from: str | None = option(None, "A redundancy config that defines your own task.")
    data_dir: str | None = option(None, "A folder of local copies: nlu/TASK/train.* and validation.*.")
    out: str = option("", "The folder for the model. An unfinished one is resumed.")
    base_model: str = option("FacebookAI/roberta-base", "The encoder to start from: a Hub id or a folder.")
    batch_size: int = option(32, "Items a step, over all processes.", least=1, most=10**6)
    warmup_steps: int = option(50, "Steps of linear warm-up.", least=0, most=10**7)


@dataclass(frozen=True, kw_only=True)
class Estimation:
    """How a reordering model is scored and decoded."""

    prior: str | None = option(None, "p(s): a T5 or a causal LM. Default: the reordering model's base.")
    renormalise: bool | None = option(None, "Normalise q over the input's own words. Default: as trained.")
    keep_unknown: bool = option(False, "Also score sentences that a model reads in part as <unk>.")
    decoder: Literal["bag", "free"] = option("bag", "`bag` gives only orders of the input's words.")
    beams: int = option(4, "The width of T5's beam search.", least=1, most=1024)
    lm_beams: int = option(SUMMING_BEAMS, "The same, for a causal LM as q.", least=1, most=100_000)
    reranker: str | None = option(None, "A causal LM that helps to choose among the beam's orders.")
    reranker_weight: float = option(
        1.0, "The weight of its log probability beside log q.", least=0, most=10**6
    )

    def __post_init__(self) -> None:
        check_ranges(self)
        if self.reranker and (self.decoder != "bag" or self.beams < 2):
            raise RecoveryError("A reranker needs the `bag` decoder and at least 2 beams to choose among.")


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
    data_dir: str | None = option(
        None, "A folder of local copies: wikipedia/sentences.* and nlu/TASK/validation.*."
    )
    lang: str | None = option(None, "The texts' natural language, such as de. Default: detected for each.")
    reordering_model: str | None = option(
        None, "A T5 or causal LM to restore word order, by Hub id or folder. With it, none is trained."
    )
    classifier: str = option(
        "google/flan-t5-base", "The model to test, by Hub id or folder, unless a task names its own."
    )
    classifier_precision: Literal["fp32", "bf16", "fastest"] = option(
        "fp32", "`fastest` is bf16 where the hardware has it. That can change an answer that was a near tie."
    )
    items: int | None = option(
        None,
        "Items to sample from each task, unless it sets its own number. Default: all.",
        least=1,
        most=MANY,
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
    seed: int = option(
        0, "The seed of samples, splits, scramblings and the regression.", least=0, below=2**32
    )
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
    named = {task.name: task for task in config.tasks}
    tasks = []
    for name in only or named:
        task = named.get(name) or build(Task, task_settings(name, *named))
        lang = "en" if task.source == GRAMMAR else task.lang or config.lang
        classifier, items = task.classifier or config.classifier, task.items or config.items
        tasks.append(_local_task(replace(task, classifier=classifier, items=items, lang=lang), config))
    return replace(config, corpus=_filled_corpus(config), tasks=tuple(tasks))


def _with_whole_tasks(settings: Settings) -> Settings:
    if "tasks" not in settings:
        return settings
    if not isinstance(settings["tasks"], list | tuple):
        raise RecoveryError("`tasks` must be a list of names, or of tasks with a `name` and a `source`.")
    return {**settings, "tasks": [task_settings(entry) for entry in settings["tasks"]]}


def _filled_corpus(config: RedundancyConfig) -> Corpus:
    corpus = config.corpus
    if config.data_dir and corpus.source == "wikimedia/wikipedia" and not config.reordering_model:
        source = _copy(Path(config.data_dir, "wikipedia"), "sentences")
        corpus = replace(corpus, source=source, config=None, split=None, first=None, sentences=False)
    return replace(corpus, lang="en" if corpus.synthetic else corpus.lang or config.lang)


def _local_task(task: Task, config: RedundancyConfig) -> Task:
    """With `data_dir`, a task of the paper is read from its copy there."""
    if not config.data_dir or task.source == GRAMMAR or task.source != TASKS.get(task.name, {}).get("source"):
        return task
    folder = Path(config.data_dir, "nlu", task.name)
    train = _copy(folder, "train") if any(folder.glob("train.*")) else None
    return replace(task, source=_copy(folder, task.split), config=None, train_source=train)


def _copy(folder: Path, stem: str) -> str:
    files = sorted(folder.glob(f"{stem}.*"))
    if len(files) != 1:
        raise RecoveryError(f"--data-dir needs one file {folder / stem}.*, and there are {len(files)}.")
    return str(files[0])
