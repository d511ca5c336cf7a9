"""`recovery-hf report`"""

import argparse
from importlib import import_module
from pathlib import Path

from recovery_hf.runs.storage import read_manifest

# The experiment that stores each kind of folder.
_EXPERIMENTS = {"study": "recovery", "redundancy study": "redundancy"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="The output folder of `study` or of `redundancy`.")


def run(arguments: argparse.Namespace) -> None:
    experiment = _EXPERIMENTS[read_manifest(arguments.folder, *_EXPERIMENTS)["kind"]]
    print(import_module(f"recovery_hf.experiments.{experiment}.report").build_report(arguments.folder))
