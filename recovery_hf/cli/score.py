import argparse
import json
import logging
from pathlib import Path

from recovery_hf.cli.flags import add_flags, add_reading_flags, given, given_reading
from recovery_hf.config import build
from recovery_hf.errors import RecoveryError
from recovery_hf.scoring.config import ScoreConfig
from recovery_hf.storage import refuse_unwritable

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        type=Path,
        help="Predictions: ours, or the study's (input, prediction, actual). A pair file is scored as copy.",
    )
    add_flags(parser, ScoreConfig)
    add_reading_flags(parser, "the prediction")
    parser.add_argument("--against", type=Path, metavar="FILE", help="A second system, for paired tests.")
    parser.add_argument("--arcs", type=Path, metavar="CSV", help="Also write the per-arc table to this file.")
    parser.add_argument("--json", action="store_true", help="Print JSON instead of tables.")


def run(arguments: argparse.Namespace) -> None:
    from recovery_hf.scoring.files import read_predictions

    config = build(ScoreConfig, given(arguments, ScoreConfig))
    if arguments.arcs:
        refuse_unwritable(arguments.arcs)
        inputs = [file.resolve() for file in (arguments.file, arguments.against) if file and file.is_file()]
        if arguments.arcs.resolve() in inputs:
            raise RecoveryError(f"--arcs would overwrite the predictions in {arguments.arcs}.")
    reading = given_reading(arguments)
    predictions = read_predictions(arguments.file, **reading)
    against = read_predictions(arguments.against, **reading) if arguments.against else None

    from recovery_hf.scoring.comparison import all_caveats, as_text, compare
    from recovery_hf.scoring.scores import default_config

    config = default_config([p.pair for p in predictions], config, given(arguments, ScoreConfig))
    systems = compare(predictions, config, against)
    if arguments.arcs:
        from recovery_hf.report.tables import write_csv
        from recovery_hf.scoring.arcs import arc_table

        write_csv(arguments.arcs, arc_table(predictions, config.parser))
    if arguments.json:
        print(json.dumps([system.to_dict() for system in systems], indent=2))
        for caveat in all_caveats(systems):
            log.warning(caveat)
    else:
        print(as_text(systems))
