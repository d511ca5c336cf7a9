"""One frozen dataclass serves Python, YAML and flags. Flags win over the file, the file over its preset."""

import dataclasses
import re
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml

from recovery_hf.errors import RecoveryError, unknown

C = TypeVar("C")
Settings = Mapping[str, Any]
PRESETS = Path(__file__).parent / "presets"
PLUGINS = "RECOVERY_HF_PLUGINS"
_OPTIONS: list[dataclasses.Field] = []


def option(default: Any, help: str, *, least: float | None = None, below: float | None = None) -> Any:
    """A config field with its help text and its allowed range."""
    metadata = {"help": help, "least": least, "below": below}
    _OPTIONS.append(dataclasses.field(default=default, metadata=metadata))
    return _OPTIONS[-1]


def is_default(name: str, value: Any) -> bool:
    """Whether `value` is the default of an option of this name, or is empty where there is no such option."""
    defaults = [field.default for field in _OPTIONS if field.name == name]
    return (tuple(value) if isinstance(value, list) else value) in defaults if defaults else not value


def check_ranges(config: Any) -> None:
    """Enforce the ranges given to `option`. Configs call this in `__post_init__`."""
    for field in dataclasses.fields(config):
        value = getattr(config, field.name)
        least, below = field.metadata.get("least"), field.metadata.get("below")
        for number in value if isinstance(value, tuple) else () if value is None else (value,):
            if least is not None and not number >= least:
                raise RecoveryError(f"{field.name} must be at least {least}, not {number}.")
            if below is not None and not number < below:
                raise RecoveryError(f"{field.name} must be below {below}, not {number}.")


def check_given(config: Any, *names: str) -> None:
    for name in names:
        if not getattr(config, name):
            raise RecoveryError(f"Give --{name}, or `{name}:` in the config file.")


def preset_names(command: str) -> list[str]:
    return sorted(path.stem for path in (PRESETS / command).glob("*.yaml"))


def read_settings(source: str | Path | None, command: str) -> dict[str, Any]:
    """The settings in a YAML file or a preset of `command`, laid over those of its `preset:` key."""
    return over_preset(own_settings(source, command), command)


def own_settings(source: str | Path | None, command: str) -> dict[str, Any]:
    """What the user wrote: a YAML file's own keys, or just the name of a preset."""
    if source is None:
        return {}
    path, presets = Path(source), preset_names(command)
    if source in presets:
        return {"preset": source}
    if not path.is_file():
        if re.fullmatch(r"[\w-]+", str(source)):
            raise unknown(f"{command} preset", str(source), presets)
        raise RecoveryError(f"There is no config file at {source}.")
    try:
        settings = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise RecoveryError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(settings, dict):
        raise RecoveryError(f"{source} must hold `key: value` lines.")
    return settings


def over_preset(settings: Settings, command: str, stored: Settings | None = None) -> dict[str, Any]:
    """`settings` laid over the preset that they name, if they do. `stored` takes the place of that preset."""
    own = dict(settings)
    if (preset := own.pop("preset", None)) is None:
        return own
    if preset not in preset_names(command):
        raise unknown(f"{command} preset", str(preset), preset_names(command))
    return overlay(stored or read_settings(PRESETS / command / f"{preset}.yaml", command), own)


def overlay(below: Settings, above: Settings) -> dict[str, Any]:
    merged = dict(below)
    for key, value in above.items():
        nested = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = overlay(merged[key], value) if nested else value
    return merged


def build(config_class: type[C], settings: Settings) -> C:
    """Validate `settings` whole, nested configs included, and make the config."""
    from pydantic import TypeAdapter, ValidationError

    _check_keys(config_class, settings)
    try:
        return TypeAdapter(config_class).validate_python(settings)
    except ValidationError as error:
        raise RecoveryError(" ".join(map(_explain, error.errors()))) from None


def _explain(problem: Mapping[str, Any]) -> str:
    where = ".".join(map(str, problem["loc"]))
    if problem["type"] == "value_error":
        return (f"In {where}: " if where else "") + str(problem["ctx"]["error"])
    if problem["type"] == "missing":
        return f"The setting {where} is required."
    expected = problem["msg"].removeprefix("Input ").replace("valid tuple", "list")
    return f"{where} {expected}, not {problem['input']!r}."


def _check_keys(hint: Any, value: Any) -> None:
    if dataclasses.is_dataclass(hint) and isinstance(value, Mapping):
        hints = typing.get_type_hints(hint)
        for key, inner in value.items():
            if key not in hints:
                raise unknown("config key", str(key), hints)
            _check_keys(hints[key], inner)
    origin = typing.get_origin(hint)
    if origin is dict:
        members = list(value.values()) if isinstance(value, Mapping) else []
    else:
        members = value if origin is tuple and isinstance(value, list) else [value]
    for argument in typing.get_args(hint):
        for member in members:
            _check_keys(argument, member)
