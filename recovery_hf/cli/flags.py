"""Flags made from the fields of a config dataclass."""

import argparse
import dataclasses
import math
import os
import typing
from pathlib import Path
from typing import Any

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.files import DEVICE, DEVICES
from recovery_hf.corpora.corpus import READING, Corpus
from recovery_hf.runs.config import PLUGINS, check_limit, overlay, preset_names
from recovery_hf.runs.yaml_text import MAX_DEPTH, parse_yaml

Flags = argparse.ArgumentParser | argparse._ArgumentGroup


def add_flags(parser: Flags, config_class: Any, *, skip: tuple[str, ...] = ()) -> None:
    """Add a flag for each field that was declared with `option`."""
    hints = typing.get_type_hints(config_class)
    for field in dataclasses.fields(config_class):
        if "help" not in field.metadata or field.name in skip:
            continue
        hint, text = hints[field.name], field.metadata["help"]
        # The default comes last, also where the text itself gives it.
        summary, label, default = text.partition(" Default:")
        text = summary + _limit(field.metadata["below"], field.metadata["most"]) + label + default
        if field.default not in (None, (), "", dataclasses.MISSING) and hint is not bool:
            shown = ",".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
            text += f" Default: {shown}."
        flag = "--" + field.name.replace("_", "-")
        parser.add_argument(flag, default=argparse.SUPPRESS, help=text.replace("%", "%%"), **_shape(hint))


def _shape(hint: Any) -> dict[str, Any]:
    """How argparse reads and shows a value of this type. `build` converts and checks it."""
    kinds = (hint, *typing.get_args(hint))
    if bool in kinds:
        return {"action": argparse.BooleanOptionalAction}
    if typing.get_origin(hint) is tuple:
        return {"type": lambda text: text.split(","), "metavar": "A,B"}
    if typing.get_origin(hint) is typing.Literal:
        return {"choices": typing.get_args(hint)}
    for kind in kinds:
        if typing.get_origin(kind) is typing.Literal:
            return {"metavar": "{" + ",".join(typing.get_args(kind)) + "}"}
    return {"metavar": "N"} if int in kinds and str not in kinds else {}


def add_reading_flags(parser: Flags, column: str, *more: str) -> None:
    """The options that every reader takes, and `more` of a corpus's. `column` says what that flag picks."""
    others = {field.name for field in dataclasses.fields(Corpus)} - {*READING, *more}
    add_flags(parser, Corpus, skip=(*others, "column"))
    text = f"The column that holds {column}: its name, or its number."
    parser.add_argument("--column", default=argparse.SUPPRESS, help=text)


def given_reading(arguments: argparse.Namespace, *more: str) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in (*READING, *more) if hasattr(arguments, name)}


def _limit(below: float | None, most: float | None) -> str:
    if below is None and most in (None, math.inf):
        return ""
    words, bound = ("At most", most) if below is None else ("Below", below)
    powers = {
        base**power: f"{base}^{power}" for base in (2, 10) for power in range(129) if base**power > 10**5
    }
    return f" {words} {powers.get(bound) or format(bound, ',')}."


def add_config(parser: argparse.ArgumentParser, config_class: Any, command: str, *others: str) -> None:
    """Add the optional YAML file or preset, and the flags that override it."""
    kinds, presets = ", ".join(["A YAML file", *others]), ", ".join(preset_names(command))
    if presets:
        kinds += f", or a preset: {presets}"
    parser.add_argument("config", nargs="?", help=f"{kinds}. Flags override it.")
    add_flags(parser, config_class)


def add_set_flag(parser: argparse.ArgumentParser, example: str) -> None:
    text = f"Change any key of the config, such as {example}. Repeat it for several."
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=text)


def with_assignments(settings: dict[str, Any], assignments: list[str]) -> dict[str, Any]:
    """`settings` under those of `--set`."""
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise RecoveryError(f"--set takes KEY=VALUE with the value in YAML, not {assignment!r}.")
        check_limit("The depth of a key in --set", key.count(".") + 1, MAX_DEPTH)
        value = parse_yaml(text, f"--set {key}")
        for part in reversed(key.split(".")):
            value = {part: value}
        settings = overlay(settings, value)
    return settings


class _AddPlugin(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, file: Any, flag: str | None = None) -> None:
        # In the environment, where child processes find it too.
        files = [os.environ.get(PLUGINS), str(Path(file).expanduser().absolute())]
        os.environ[PLUGINS] = os.pathsep.join(filter(None, files))


class _SetDevice(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, device: Any, flag: str | None = None) -> None:
        os.environ[DEVICE] = device


def add_common_flags(parser: argparse.ArgumentParser) -> None:
    """Those that every command takes."""
    text = f"Where models and parsers run. Default: ${DEVICE}, or else a GPU if torch can use one."
    parser.add_argument("--device", action=_SetDevice, choices=DEVICES, default=argparse.SUPPRESS, help=text)
    text = f"Run this Python file, which registers languages of your own. ${PLUGINS} may name more."
    parser.add_argument(
        "--plugin", action=_AddPlugin, metavar="FILE.py", default=argparse.SUPPRESS, help=text
    )


def given(arguments: argparse.Namespace, config_class: Any) -> dict[str, Any]:
    """The fields of `config_class` that the command line sets."""
    names = [field.name for field in dataclasses.fields(config_class) if "help" in field.metadata]
    return {name: getattr(arguments, name) for name in names if hasattr(arguments, name)}
