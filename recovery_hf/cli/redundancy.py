"""`recovery-hf redundancy`."""

import argparse
import json

from recovery_hf.cli.flags import add_config, given
from recovery_hf.config import overlay, own_settings
from recovery_hf.redundancy.config import RedundancyConfig, load_redundancy


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser, RedundancyConfig, "redundancy")
    parser.add_argument(
        "--tasks", type=lambda text: text.split(","), metavar="A,B", help="Use only these tasks."
    )
    parser.add_argument("--check", action="store_true", help="Only read the tasks, and print what they hold.")


def run(arguments: argparse.Namespace) -> None:
    own = overlay(
        own_settings(arguments.config or "quickstart", "redundancy"), given(arguments, RedundancyConfig)
    )
    config, preset = load_redundancy(own, arguments.tasks or ())
    if arguments.check:
        from recovery_hf.redundancy.items import read_task

        for task in config.tasks:
            print(json.dumps(read_task(task).describe(), ensure_ascii=False))
    else:
        from recovery_hf.redundancy.run import run_redundancy

        print(run_redundancy(config, preset))
