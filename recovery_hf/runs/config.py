"""One frozen dataclass serves Python, YAML and flags. Flags win over the file, the file over its preset."""

import dataclasses
import json
import os
import re
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from recovery_hf.core.errors import RecoveryError, checked_path, unknown
from recovery_hf.core.files import listed
from recovery_hf.runs.yaml_text import MAX_BYTES, parse_yaml

C = TypeVar("C")
Settings = Mapping[str, Any]
PRESETS = Path(__file__).parents[1] / "presets"
PLUGINS = "RECOVERY_HF_PLUGINS"
# The limit of a count that costs nothing in itself, such as the lines to keep; and that of a data seed.
MANY, MAX_SEED = 10**12, 2**128
# The keys and flags that may hold a path. Parsers and scoring models expand their own: scores store them.
PATHS = {
    *("source", "train_source", "corpus", "test_corpus", "input", "dataset", "data_dir", "tasks_from"),
    *("out", "dry_run", "model", "base_model", "classifier", "reordering_model", "prior", "reranker"),
}
_SHOWN_PROBLEMS = 5
# What those who know TRL write at the top of a training config, and where it belongs.
_TRAINER_KEYS = {"peft_config": "lora"} | dict.fromkeys(
    ("report_to", "run_name", "push_to_hub", "hub_model_id", "gradient_checkpointing", "torch_compile"), "sft"
)


def option(
    default: Any,
    help: str,
    *,
    least: float | None = None,
    below: float | None = None,
    most: float | None = None,
) -> Any:
    """A config field with its help text and its allowed range."""
    metadata = {"help": help, "least": least, "below": below, "most": most}
    return dataclasses.field(default=default, metadata=metadata)


def inherited_field() -> Any:
    """The field `inherited`, which `resuming.with_inherited` fills. No file may give it."""
    return dataclasses.field(default=None, compare=False, repr=False)


def as_settings(config: Any) -> dict[str, Any]:
    """A config as JSON would give it back, ready to be stored or built again."""
    settings = dataclasses.asdict(config)
    settings.pop("inherited", None)
    return json.loads(json.dumps(settings, default=os.fspath))


def check_ranges(config: Any) -> None:
    """Enforce the ranges given to `option`, and expand `~` in paths. Configs call this in `__post_init__`."""
    for field in dataclasses.fields(config):
        value = getattr(config, field.name)
        if field.name in PATHS:
            object.__setattr__(config, field.name, at_home(value))
        least, below, most = map(field.metadata.get, ("least", "below", "most"))
        if value is None or (least, below, most) == (None, None, None):
            continue
        for number in value if isinstance(value, tuple | list) else (value,):
            if not hasattr(number, "__float__"):
                raise RecoveryError(f"{field.name} must be a number, not {number!r:.60}.")
            if least is not None and not number >= least:
                raise RecoveryError(f"{field.name} must be at least {least}, not {number}.")
            if below is not None and not number < below:
                raise RecoveryError(f"{field.name} must be below {below}, not {number}.")
            if most is not None:
                check_limit(field.name, number, most)


def check_limit(what: str, size: float, most: float) -> None:
    if not size <= most:
        raise RecoveryError(f"{what} is {size:,}, over the limit of {most:,}.")


def at_home(path: Any) -> Any:
    """A path with `~` spelled out, as the type that it came in. Anything else is left as it is."""
    return type(path)(os.path.expanduser(path)) if isinstance(path, str | Path) else path  # noqa: PTH111


def check_given(config: Any, *names: str) -> None:
    for name in names:
        if not getattr(config, name):
            raise RecoveryError(f"Give --{name}, or `{name}:` in the config file.")


def preset_names(command: str) -> list[str]:
    return sorted(path.stem for path in listed(PRESETS / command, "*.yaml"))


def read_settings(source: str | Path | None, command: str) -> dict[str, Any]:
    """The settings in a YAML file or a preset of `command`, laid over those of its `preset:` key."""
    return over_preset(own_settings(source, command), command)


def own_settings(source: str | Path | None, command: str) -> dict[str, Any]:
    """What the user wrote: a YAML file's own keys, or just the name of a preset."""
    if source is None:
        return {}
    path, presets = checked_path("source", source), preset_names(command)
    if source in presets:
        return {"preset": source}
    if not path.is_file():
        if re.fullmatch(r"[\w-]+", str(source)):
            raise unknown(f"{command} preset", str(source), presets)
        raise RecoveryError(f"There is no config file at {source}.")
    with path.open("rb") as file:
        settings = parse_yaml(file.read(MAX_BYTES + 1), str(source)) or {}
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
        raise RecoveryError(" ".join(map(_explain, error.errors()[:_SHOWN_PROBLEMS]))) from None


def _explain(problem: Mapping[str, Any]) -> str:
    where = ".".join(map(str, problem["loc"]))
    if problem["type"] == "value_error":
        return (f"In {where}: " if where else "") + str(problem["ctx"]["error"])
    if problem["type"] == "missing":
        return f"The setting {where} is required."
    expected = problem["msg"].removeprefix("Input ").replace("valid tuple", "list")
    return f"{where} {expected}, not {problem['input']!r:.200}."


def _check_keys(hint: Any, value: Any) -> None:
    if dataclasses.is_dataclass(hint) and isinstance(value, Mapping):
        hints = typing.get_type_hints(hint)
        hints.pop("inherited", None)
        for key, inner in value.items():
            if key not in hints and "sft" in hints and key in _TRAINER_KEYS:
                raise RecoveryError(f"Unknown config key {key!r}. It goes under `{_TRAINER_KEYS[key]}:`.")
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
