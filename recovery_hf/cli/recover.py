"""`recovery-hf recover`"""

import argparse
import sys
from pathlib import Path

from recovery_hf.cli.flags import add_flags, add_reading_flags, given, given_reading
from recovery_hf.cli.perturb import add_checks_flag
from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.decoding.config import Observer, Prompting, Search
from recovery_hf.decoding.systems import REFERENCES, SYSTEMS
from recovery_hf.runs.config import build
from recovery_hf.runs.storage import refuse_unwritable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "model",
        help=f"Any causal LM, by folder or Hub id. For {', '.join(REFERENCES)}, a language's name serves.",
    )
    add(
        "input",
        help="A pair dataset or pair file; or perturbed text, a line each. - is standard input. "
        "Leave it out after a study's folder, to list the study's models.",
        # Not `nargs="?"`, with which a flag between the two names would end the positionals.
    ).required = False
    add(
        "--decoder",
        choices=SYSTEMS,
        help="The system. Default: the one that the model was trained for.",
    )
    add("--split", default="test", help="The split of a dataset. Default: test.")
    add("--dataset-config", help="The config of a dataset on the Hub.")
    add("--revision", help="The model's revision on the Hub.")
    add("--out", type=Path, help="Write the JSON Lines here, not to standard output.")
    add("--shots-from", metavar="DATASET", help="Where the shots come from. Default: the input.")
    add_reading_flags(parser, "the perturbed text", "lang")
    add_checks_flag(parser, "pairs that break the language's rule")
    add_flags(parser, Search)
    add_flags(parser, Prompting)
    add_flags(parser, Observer)


def run(arguments: argparse.Namespace) -> None:
    if arguments.input is None:
        _list_models(Path(arguments.model).expanduser())
        return
    search, observer = build(Search, given(arguments, Search)), build(Observer, given(arguments, Observer))
    prompting = build(Prompting, given(arguments, Prompting))
    if arguments.out:
        refuse_unwritable(arguments.out)
    from recovery_hf.decoding.inputs import recover_input
    from recovery_hf.decoding.predictions import write_predictions

    predictions = recover_input(
        arguments.model,
        Corpus(arguments.input, **given_reading(arguments, "lang")),
        arguments.decoder,
        search,
        observer,
        split=arguments.split,
        dataset_config=arguments.dataset_config,
        revision=arguments.revision,
        prompting=prompting,
        shots_from=arguments.shots_from,
        checks=arguments.checks,
    )
    if arguments.out:
        write_predictions(arguments.out, predictions)
    else:
        sys.stdout.buffer.write("".join(line.to_json() + "\n" for line in predictions).encode())
        sys.stdout.buffer.flush()


def _list_models(study: Path) -> None:
    from recovery_hf.models.manifest import study_models

    models = study_models(study)
    if not models:
        raise RecoveryError(
            f"Give an input after the model. {study} is not a study with finished models to list."
        )
    print(*models, sep="\n")
