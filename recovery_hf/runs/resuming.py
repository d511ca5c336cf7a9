"""A folder goes on with the settings that it stored, where the user left them to a preset or a default."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from recovery_hf.runs.config import C, Settings, as_settings, build
from recovery_hf.runs.storage import changes

log = logging.getLogger(__name__)


def with_inherited(config: C, own: Settings) -> C:
    """`config`, whose field `inherited` then holds all that the user's `own` settings left unset."""
    inherited = {"presets": sorted(_presets(own)), "values": _unset(as_settings(config), own)}
    return replace(config, inherited=inherited)  # type: ignore[type-var]


def resumed(config: Any, folder: Path, stored: Settings, earlier: Settings | None) -> Any:
    """`config` with the `stored` value of each setting that the user has never chosen.

    `earlier` is the `inherited` of the config that the folder was begun with, if it recorded that.
    """
    if not config.inherited or (earlier and earlier["presets"] != config.inherited["presets"]):
        return config
    today = as_settings(config)
    kept = _kept(stored, today, config.inherited["values"], earlier["values"] if earlier else stored)
    going_on = build(type(config), kept)
    kept = as_settings(going_on)
    if changed := changes(kept, today):
        log.info(
            "%s goes on with the settings that it stored (%s). For today's, choose another output folder.",
            folder,
            "; ".join(changed),
        )
    values = _only(kept, config.inherited["values"])
    return replace(going_on, inherited=config.inherited | {"values": values})


def _presets(own: Settings, prefix: str = "") -> Iterator[str]:
    for key, value in own.items():
        if key == "preset":
            yield f"{prefix}{value}"
        elif isinstance(value, Mapping):
            yield from _presets(value, f"{prefix}{key}.")


def _unset(settings: Settings, own: Settings) -> dict[str, Any]:
    unset = {}
    for key, value in settings.items():
        if key not in own:
            unset[key] = value
        elif isinstance(value, Mapping) and isinstance(own[key], Mapping):
            unset[key] = _unset(value, own[key])
    return unset


def _kept(stored: Settings, today: Settings, unset: Settings, unset_before: Settings) -> dict[str, Any]:
    kept = dict(today)
    for key in stored.keys() & unset.keys() & unset_before.keys():
        # A value that differs from the inherited one was chosen later, as with `dataclasses.replace`.
        if today[key] == unset[key] and stored[key] == unset_before[key]:
            kept[key] = stored[key]
        elif all(isinstance(side[key], Mapping) for side in (stored, today, unset, unset_before)):
            kept[key] = _kept(stored[key], today[key], unset[key], unset_before[key])
    return kept


def _only(settings: Settings, shape: Settings) -> dict[str, Any]:
    """The part of `settings` that has the keys of `shape`."""
    part = {}
    for key in shape.keys() & settings.keys():
        nested = isinstance(shape[key], Mapping) and isinstance(settings[key], Mapping)
        part[key] = _only(settings[key], shape[key]) if nested else settings[key]
    return part
