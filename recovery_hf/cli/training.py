"""The four commands that train a model, which `accelerate launch -m recovery_hf.COMMAND` also starts."""

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from recovery_hf.cli.flags import add_config, add_set_flag, given, with_assignments
from recovery_hf.experiments.redundancy.config import ClassifierConfig, ReorderingConfig
from recovery_hf.runs.config import build, check_given, over_preset, overlay, own_settings
from recovery_hf.runs.resuming import resumed, with_inherited
from recovery_hf.runs.storage import begun
from recovery_hf.training.config import PretrainConfig, TrainConfig

# Each command's config, and the module and function that do its work.
_COMMANDS: dict[str, tuple[Any, str, str]] = {
    "pretrain": (PretrainConfig, "training.start", "pretrain_model"),
    "train": (TrainConfig, "training.start", "train_model"),
    "train-classifier": (ClassifierConfig, "experiments.redundancy.training", "train_classifier"),
    "train-reorderer": (ReorderingConfig, "experiments.redundancy.training", "train_reordering_model"),
}
_WITH_PRESETS = ("pretrain", "train")
# A manifest holds what these led to, such as a digest, and not what was given.
_DERIVED = ("dataset", "base_model", "english_control")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    command = parser.get_default("command")
    add_config(parser, _COMMANDS[command][0], command)
    if command in _WITH_PRESETS:
        add_set_flag(parser, "sft.report_to=tensorboard")


def run(arguments: argparse.Namespace) -> None:
    command = arguments.command
    config_class, module, function = _COMMANDS[command]
    flags = with_assignments(given(arguments, config_class), getattr(arguments, "set", []))
    own = overlay(own_settings(arguments.config, command), flags)
    config = build(config_class, over_preset(own, command))
    check_given(config, "task" if config_class is ClassifierConfig else "dataset", "out")
    if command in _WITH_PRESETS:
        config = with_inherited(config, own)
        if manifest := begun(Path(config.out)):
            stored = {key: value for key, value in manifest["settings"].items() if key not in _DERIVED}
            config = resumed(config, Path(config.out), stored, manifest.get("inherited"))
    folder = getattr(import_module(f"recovery_hf.{module}"), function)(config)
    if os.environ.get("RANK", "0") == "0":
        if command == "train":
            from recovery_hf.scoring.comparison import last_scores

            print(last_scores(folder))
        print(f"Model: {folder}", file=sys.stderr)
