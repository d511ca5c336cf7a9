"""The error for everything that a user can put right."""

import dataclasses
import os
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any


class RecoveryError(ValueError):
    """Bad input or a missing resource. The message names the cause and the remedy."""


def unknown(what: str, name: str, known: Iterable[str]) -> RecoveryError:
    """The error for a mistyped name, with the nearest known one."""
    names = list(known)
    near = get_close_matches(name, names, n=1)
    hint = f"Did you mean {near[0]!r}?" if near else f"Choose from: {', '.join(names)}."
    return RecoveryError(f"Unknown {what} {name!r}. {hint}")


def check_kind(name: str, value: Any, kind: type, remedy: str = "") -> None:
    """For an argument of the Python API. Anything with the fields of the dataclass `kind` serves as one."""
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    if not (isinstance(value, kind) or (fields and all(hasattr(value, field) for field in fields))):
        article = "an" if kind.__name__[0] in "AEIOUaeiou" else "a"
        raise RecoveryError(f"{name} must be {article} {kind.__name__}, not {value!r:.60}. {remedy}".strip())


def checked_path(name: str, value: Any) -> Path:
    """With `~` spelled out."""
    if not isinstance(value, str | os.PathLike):
        raise RecoveryError(f"{name} must be a path, not {value!r:.60}.")
    return Path(os.path.expanduser(value))  # noqa: PTH111


def checked_list(name: str, values: Any, kind: type, remedy: str = "") -> list:
    """`values` as a list of `kind`. A lone string would pass for a list of its characters."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise RecoveryError(f"{name} must be a list of {kind.__name__}, not {values!r:.60}. {remedy}".strip())
    values = list(values)
    for index, value in enumerate(values):
        if not isinstance(value, kind):
            check_kind(f"{name}[{index}]", value, kind, remedy)
    return values


def first_line(error: BaseException) -> str:
    """The gist of a library's error, to quote inside one of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
