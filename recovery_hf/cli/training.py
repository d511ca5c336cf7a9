"""The four commands that train a model, which `accelerate launch -m recovery_hf.COMMAND` also starts."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from recovery_hf.cli.flags import add_config, add_set_flag, given, with_assignments
from recovery_hf.experiments.redundancy.config import ClassifierConfig, ReorderingConfig
from recovery_hf.runs.config import build, check_given, over_preset, overlay, own_settings
from recovery_hf.runs.resuming import resumed, with_inherited
from recovery_hf.runs.storage import begun
from recovery_hf.training.config import PretrainConfig, TrainConfig

_CONFIGS: dict[str, Any] = {
    "pretrain": PretrainConfig,
    "train": TrainConfig,
    "train-classifier": ClassifierConfig,
    "train-reorderer": ReorderingConfig,
}
_WITH_PRESETS = ("pretrain", "train")
# A manifest holds what these led to, such as a digest, and not what was given.
_DERIVED = ("dataset", "base_model", "english_control")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    command = parser.get_default("command")
    add_config(parser, _CONFIGS[command], command)
    if command in _WITH_PRESETS:
        add_set_flag(parser, "sft.report_to=tensorboard")


def run(arguments: argparse.Namespace) -> None:
    command = arguments.command
    config_class = _CONFIGS[command]
    flags = with_assignments(given(arguments, config_class), getattr(arguments, "set", []))
    own = overlay(own_settings(arguments.config, command), flags)
    config = build(config_class, over_preset(own, command))
    check_given(config, "task" if config_class is ClassifierConfig else "dataset", "out")
    if command in _WITH_PRESETS:
        config = with_inherited(config, own)
        manifest = begun(Path(config.out))
        if manifest:
            stored = {key: value for key, value in manifest["settings"].items() if key not in _DERIVED}
            config = resumed(config, Path(config.out), stored, manifest.get("inherited"))
    folder = _train(config)
    if os.environ.get("RANK", "0") == "0":
        if command == "train":
            from recovery_hf.scoring.comparison import last_scores

            print(last_scores(folder))
        print(f"Model: {folder}", file=sys.stderr)


def _train(config: Any) -> Path:
    from recovery_hf.experiments.redundancy.training import train_classifier, train_reordering_model
    from recovery_hf.training.start import pretrain_model, train_model

    if isinstance(config, PretrainConfig):
        return pretrain_model(config)
    if isinstance(config, TrainConfig):
        return train_model(config)
    return (
        train_classifier(config) if isinstance(config, ClassifierConfig) else train_reordering_model(config)
    )
