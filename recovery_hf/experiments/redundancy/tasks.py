"""A labelled task's settings, the built-in tasks, and what the paper says of its seven."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import yaml

from recovery_hf.core.errors import RecoveryError, unknown
from recovery_hf.corpora.corpus import Format
from recovery_hf.runs.config import MANY, check_ranges, option

TASKS: dict[str, dict[str, Any]] = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
_SLOT = re.compile(r"\{([^{}\n]+)\}")


@dataclass(frozen=True, kw_only=True)
class Task:
    """docs/redundancy.md describes each field. Templates name columns in braces."""

    # A label, or a column, may be given as a number.
    __pydantic_config__: ClassVar = {"coerce_numbers_to_str": True}

    name: str
    source: str
    config: str | None = None
    split: str = "validation"
    train_source: str | None = None
    lang: str | None = None
    items: int | None = option(None, "Items to sample.", least=1, most=MANY)
    texts: tuple[str, ...] = ("text",)
    label: str = "label"
    labels: dict[str, str] = field(default_factory=dict)
    classifier: str | None = None
    classifier_labels: dict[str, str] = field(default_factory=dict)
    prompt: str | None = None
    answers: dict[str, str] = field(default_factory=dict)
    context: str | None = None
    choices: tuple[str, ...] = ()
    blank: str | None = None
    format: Format | None = None
    encoding: str | None = None
    header: bool = True
    delimiter: str | None = None
    quoting: bool | None = None

    def __post_init__(self) -> None:
        check_ranges(self)
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", self.name, re.ASCII):
            raise RecoveryError(
                f"The task name {self.name!r} names a folder: use letters, digits and hyphens."
            )
        if not self.texts or len(set(self.texts)) < len(self.texts) or self.label in self.texts:
            raise RecoveryError(f"{self.name} needs `texts`: distinct columns, other than the label's.")
        if bool(self.choices) != bool(self.context):
            raise RecoveryError(f"{self.name} must give `context` and `choices` together.")
        if self.choices and len(self.choices) != len(self.labels):
            raise RecoveryError(f"{self.name} needs `labels` with one entry for each choice, in their order.")

    @property
    def columns(self) -> list[str]:
        templates = [self.prompt or "", self.context or "", *self.answers.values()]
        slots = [name for template in templates for name in _SLOT.findall(template)]
        return list(dict.fromkeys([*self.texts, *self.choices, *slots, self.label]))


def task_settings(entry: Any, *other_names: str) -> dict[str, Any]:
    """An entry of `tasks`, which may be just a name, over the built-in task of that name."""
    given = dict(entry) if isinstance(entry, Mapping) else {"name": str(entry)}
    name = str(given.get("name"))
    if "source" not in given and "name" in given and name not in TASKS:
        cause = unknown("task", name, [*TASKS, *other_names])
        raise RecoveryError(f"{cause} A task of your own needs a `source`.")
    for key, value in given.items():
        if isinstance(value, Mapping) and bool in map(type, [*value, *value.values()]):
            raise RecoveryError(f"In {key} of {name}, put quotes round yes, no, true and false.")
    if "column" in given:
        if "texts" in given:
            raise RecoveryError(f"The task {name} has both `column` and `texts`. Keep one.")
        given["texts"] = given.pop("column")
    if isinstance(given.get("texts"), str | int):
        given["texts"] = [given["texts"]]
    return TASKS.get(name, {}) | given


def fill(template: str, cells: Mapping[str, str]) -> str:
    """One pass, so that braces in a cell stay text."""
    return _SLOT.sub(lambda slot: cells[slot[1]], template)


def synthetic_rows(name: str) -> Iterator[dict[str, Any]]:
    """One word settles `toy-sentiment`, and order alone settles `toy-roles`."""
    if name == "toy-sentiment":
        verdicts = (("dull", "awful", "boring", "terrible"), ("great", "moving", "superb", "wonderful"))
        openings = ("The", "I thought that the", "Everyone at the festival agreed that the")
        topics, endings = ("film", "acting", "story", "music"), ("", " today", " from start to finish")
        for label, opening, topic, ending in product((0, 1), openings, topics, endings):
            for verdict in verdicts[label]:
                yield {"text": f"{opening} {topic} was {verdict}{ending}.", "label": label}
    else:
        couples = (("Helen", "Mark"), ("Paul", "Rita"), ("George", "Nina"), ("Clara", "Oscar"))
        openings = ("Yesterday", "After lunch", "On the last day of the holiday")
        endings = ("again", "at the station", "outside the old library in town")
        for label, couple, verb in product((0, 1), couples, ("pushed", "greeted", "rescued", "blamed")):
            for opening, ending in product(openings, endings):
                text = f"{opening} {couple[label]} {verb} {couple[1 - label]} {ending}."
                yield {"text": text, "verb": verb, "first": couple[0], "second": couple[1], "label": label}


class PaperTask(NamedTuple):
    title: str
    train_items: int
    items: int
    mean_words: float
    sentences: int
    finding: str


# Table 2, and what the text says of figures 2, 5 and 6. The paper prints no numbers for those.
PAPER_TASKS = {
    "sst2": PaperTask("SST-2", 67349, 872, 16.912, 915, "almost flat; no notable slope"),
    "mrpc": PaperTask("MRPC", 3668, 408, 17.512, 1162, "almost flat"),
    "qqp": PaperTask("QQP", 363846, 40430, 10.480, 87635, "sensitive"),
    "rte": PaperTask("RTE", 2490, 277, 16.772, 943, "near random at low PMI"),
    "copa": PaperTask("COPA", 400, 100, 5.991, 300, "among the two steepest"),
    "boolq": PaperTask("BoolQ", 9427, 3270, 19.677, 18614, "among the two steepest"),
    "winogrande": PaperTask("WinoGrande", 40398, 1267, 17.062, 1515, "the only intercept in the ROPE"),
}


def title(task: str) -> str:
    return PAPER_TASKS[task].title if task in PAPER_TASKS else task
