"""Fitting a preset's recipe to a study's languages and text. What the user has set stays as it is."""

from dataclasses import replace
from math import ceil, sqrt
from typing import Any

from recovery_hf.experiments.recovery.config import StudyConfig
from recovery_hf.languages.registry import get_language
from recovery_hf.runs.config import overlay
from recovery_hf.training.jobs import can_redraw


def fitted_to_languages(config: StudyConfig) -> StudyConfig:
    """A rule that rewrites words has no bag to order, and one that needs a parse is not drawn anew."""
    unset, overrides = _left_to_presets(config, "train"), dict(config.overrides)
    for name in config.languages:
        language, changes = get_language(name), dict[str, Any]()
        if unset.get("objective") == "bag" and not language.permutes_ids:
            changes["objective"] = "standard"
        if unset.get("fresh_perturbations") and not can_redraw(language):
            changes["fresh_perturbations"] = False
        if changes:
            overrides[name] = changes | overrides.get(name, {})
    return replace(config, overrides=overrides)


def fitted_to_size(config: StudyConfig, lines: int | None) -> StudyConfig:
    """Fewer steps for a small corpus, which a model would otherwise learn by heart."""
    if not (config.inherited and config.full_steps_from and lines) or lines >= config.full_steps_from:
        return config
    scale, inherited = sqrt(lines / config.full_steps_from), config.inherited
    for part in ("pretrain", "train"):
        unset = _left_to_presets(config, part)
        if "steps" in unset:
            scaled = {key: ceil(unset[key] * scale) for key in ("steps", "save_every") if key in unset}
            config = replace(config, **{part: replace(getattr(config, part), **scaled)})
            inherited = overlay(inherited, {"values": {part: scaled}})
    return replace(config, inherited=inherited)


def _left_to_presets(config: StudyConfig, part: str) -> dict[str, Any]:
    inherited = config.inherited["values"].get(part) if config.inherited else None
    recipe = getattr(config, part)
    return {key: value for key, value in (inherited or {}).items() if getattr(recipe, key, None) == value}
