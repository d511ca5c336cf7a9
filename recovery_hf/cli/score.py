"""`recovery-hf score`"""

import argparse
import json
from pathlib import Path

from recovery_hf.cli.flags import add_flags, add_reading_flags, given, given_reading
from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.runs.config import build
from recovery_hf.runs.storage import refuse_unwritable, write_csv
from recovery_hf.scoring.config import ScoreConfig


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "file",
        type=Path,
        help="The output of `recover`, or a table with the columns input, prediction and actual. With "
        "--references, plain text with a prediction on each line. A pair file gives the scores of the "
        "copy baseline.",
    )
    add(
        "others",
        type=Path,
        nargs="*",
        help="More systems' predictions, each compared with the first by a paired test.",
    )
    add("--references", type=Path, metavar="FILE", help="The original lines, for predictions in plain text.")
    add(
        "--inputs",
        type=Path,
        metavar="FILE",
        help="With --references: the perturbed lines, which add the copy baseline.",
    )
    add_flags(parser, ScoreConfig)
    add_reading_flags(parser.add_argument_group("reading the files"), "the prediction")
    add("--against", type=Path, metavar="FILE", help="The same as one more file of predictions.")
    add(
        "--arcs",
        type=Path,
        metavar="CSV",
        help="Also write a table of each dependency arc and whether it was recovered.",
    )
    add("--json", action="store_true", help="Print JSON instead of tables.")


def run(arguments: argparse.Namespace) -> None:
    from recovery_hf.scoring.files import read_predictions, read_systems

    settings = given(arguments, ScoreConfig)
    # Only a number needs `build` to convert it, and pydantic is slow to import.
    config = build(ScoreConfig, settings) if "resamples" in settings else ScoreConfig(**settings)
    files = list(filter(None, [arguments.file, *arguments.others, arguments.against]))
    if arguments.inputs and not arguments.references:
        raise RecoveryError("--inputs goes with --references, for predictions in plain text.")
    if arguments.arcs:
        refuse_unwritable(arguments.arcs)
        read = filter(None, [*files, arguments.references, arguments.inputs])
        if arguments.arcs.resolve() in map(Path.resolve, read):
            raise RecoveryError(f"--arcs would overwrite the predictions in {arguments.arcs}.")
    reading = given_reading(arguments)
    if arguments.references:
        references = Corpus(arguments.references, **reading)
        predictions, *others = read_systems(files, references, arguments.inputs)
    else:
        predictions, *others = (read_predictions(file, **reading) for file in files)

    from recovery_hf.scoring.arcs import arc_table
    from recovery_hf.scoring.comparison import as_text, compare

    # Those who come with plain files know sacreBLEU's score.
    systems = compare(predictions, config, *others, also=["corpus_bleu"] if arguments.references else [])
    if arguments.arcs:
        table = arc_table(predictions, config.parser, lang=config.lang, convention=config.convention)
        write_csv(arguments.arcs, table)
    if arguments.json:
        print(json.dumps([system.to_dict() for system in systems], indent=2))
    else:
        print(as_text(systems))
