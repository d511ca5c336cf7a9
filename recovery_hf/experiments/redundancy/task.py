"""A labelled task: where its items are, which of their columns are scrambled, and who classifies them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.corpus import Format
from recovery_hf.runs.config import MANY, check_ranges, option

_SLOT = re.compile(r"\{([^{}\n]+)\}")


@dataclass(frozen=True, kw_only=True)
class Task:
    """docs/redundancy.md describes each field. Templates name columns in braces."""

    name: str
    source: str
    config: str | None = None
    split: str = "validation"
    train_source: str | None = None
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


def fill(template: str, cells: Mapping[str, str]) -> str:
    """One pass, so that braces in a cell stay text."""
    return _SLOT.sub(lambda slot: cells[slot[1]], template)
