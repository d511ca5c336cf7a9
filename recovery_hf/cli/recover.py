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
        help=f"Any causal LM, by folder or Hub id. With a reference system ({', '.join(REFERENCES)}) as the "
        "decoder, you may give a language's name instead.",
    )
    add(
        "input",
        help="A pair dataset, a pair file, or a file of perturbed lines. - is standard input. To list a "
        "study's models, give its folder and no input.",
        # Not `nargs="?"`, with which a flag between the two names would end the positionals.
    ).required = False
    add(
        "--decoder",
        choices=SYSTEMS,
        help="free may write any text, and bag only reorders the input. copy returns the input, and inverse "
        "undoes the rule. ngram and observer search the orders that the rule allows, under a trigram "
        "model or a causal LM. Default: as the model was trained.",
    )
    add("--split", default="test", help="The split of a dataset. Default: test.")
    add("--dataset-config", help="The config of a dataset on the Hub.")
    add("--revision", help="The model's revision on the Hub.")
    add("--out", type=Path, help="Write the JSON Lines here, not to standard output.")
    add(
        "--shots-from",
        metavar="DATASET",
        help="The dataset from which --shots takes its examples. Default: the input.",
    )
    add_reading_flags(parser.add_argument_group("reading the input"), "the perturbed text", "lang")
    add_checks_flag(parser, "pairs that break the language's rule")
    add_flags(parser, Search)
    add_flags(parser.add_argument_group("for a model that was not trained here"), Prompting)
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
