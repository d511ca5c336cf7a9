"""`recovery-hf train`, and `accelerate launch -m recovery_hf.train`."""

import argparse

from recovery_hf.cli.flags import add_config, config_from
from recovery_hf.training.config import TrainConfig


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser, TrainConfig, "train")


def run(arguments: argparse.Namespace) -> None:
    config = config_from(arguments, TrainConfig, "train")
    from recovery_hf.training.start import train_model

    train_model(config)
