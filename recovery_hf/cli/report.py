"""`recovery-hf report`"""

import argparse
from pathlib import Path

from recovery_hf.runs.storage import read_manifest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="The output folder of `study` or of `redundancy`.")


def run(arguments: argparse.Namespace) -> None:
    if read_manifest(arguments.folder, "study", "redundancy study")["kind"] == "study":
        from recovery_hf.experiments.recovery.report import build_report

        print(build_report(arguments.folder))
    else:
        from recovery_hf.experiments.redundancy.report import write_redundancy_report

        print(write_redundancy_report(arguments.folder))
