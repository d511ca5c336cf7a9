"""`recovery-hf pretrain`, and `accelerate launch -m recovery_hf.pretrain`."""

import argparse

from recovery_hf.cli.flags import add_config, config_from
from recovery_hf.training.config import PretrainConfig


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser, PretrainConfig, "pretrain")


def run(arguments: argparse.Namespace) -> None:
    config = config_from(arguments, PretrainConfig, "pretrain")
    from recovery_hf.training.start import pretrain_model

    pretrain_model(config)
