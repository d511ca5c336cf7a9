"""`recovery-hf publish`"""

import argparse

from recovery_hf.cli.demo import add_demo_flags
from recovery_hf.cli.flags import add_common_flags, add_flags, given
from recovery_hf.cli.help import arrange_help
from recovery_hf.hub.repo import Publishing
from recovery_hf.runs.config import build
from recovery_hf.scoring.config import ScoreConfig

_ID = "OWNER/NAME"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(metavar="WHAT", dest="what", required=True)

    def kind(name: str, summary: str) -> argparse.ArgumentParser:
        own = kinds.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        add_flags(own, Publishing)
        add_common_flags(own)
        return own

    study = kind("study", "All of a study: its dataset, its models, the metric modules and the demo.")
    study.add_argument("folder", help="The study's output folder.")
    study.add_argument(
        "repo", metavar=_ID, help="The id of the dataset and the demo. Each model's id begins with it."
    )
    study.add_argument("--no-metrics", action="store_true", help="Leave out the metric Spaces.")
    study.add_argument("--no-demo", action="store_true", help="Leave out the demo Space.")

    dataset = kind(
        "dataset", "Pair datasets, each as a config of one repository. Its other configs are kept."
    )
    dataset.add_argument("folders", nargs="+", metavar="folder", help="A folder made by `perturb --out`.")
    dataset.add_argument("repo", metavar=_ID, help="The repository.")
    dataset.add_argument("--config", help="The config's name. Default: CORPUS_LANGUAGE.")
    dataset.add_argument(
        "--default",
        metavar="CONFIG",
        help="The config that loads when none is named. Default: the first one published.",
    )
    for own in (study, dataset):
        own.add_argument("--source", help="Where the text comes from, for the dataset's card.")
        own.add_argument("--license", help="The text's licence, as a Hub id such as cc-by-4.0 or other.")

    model = kind("model", "A recovery, base or reordering model, with its kept checkpoints as revisions.")
    model.add_argument("folder", help="The model's folder.")
    model.add_argument("repo", metavar=_ID, help="The repository.")
    model.add_argument(
        "--base-model", metavar="ID", help="Its base model, if that was published after training."
    )
    model.add_argument(
        "--dataset", metavar="ID", help="Its dataset's id on the Hub, if that was published after training."
    )
    model.add_argument("--dataset-config", metavar="CONFIG", help="That dataset's config.")
    model.add_argument("--license", help="The model's licence, as a Hub id such as mit.")
    for own in (dataset, model):
        add_flags(own.add_argument_group("the scores on the card"), ScoreConfig)

    metrics = kind("metrics", 'The metric modules, a static Space each, for evaluate.load("OWNER/NAME").')
    metrics.add_argument("owner", help="A user or an organisation.")
    metrics.add_argument("names", nargs="*", metavar="name", help="The modules. Default: all.")

    demo = kind("demo", "The demo, as a ZeroGPU Space.")
    demo.add_argument("repo", metavar=_ID, help="The Space.")
    demo.add_argument("models", nargs="*", metavar="model", help="Hub ids of recovery or reordering models.")
    demo.add_argument("--study", metavar="DIR", help="Show this study's results.")
    add_demo_flags(demo)
    for name, own in kinds.choices.items():
        arrange_help(own, f"publish {name}")


def run(arguments: argparse.Namespace) -> None:
    how = build(Publishing, given(arguments, Publishing))
    from recovery_hf.hub import publish

    if arguments.what == "study":
        sent = publish.publish_study(
            arguments.folder,
            arguments.repo,
            how,
            source=arguments.source,
            license=arguments.license,
            metrics=not arguments.no_metrics,
            demo=not arguments.no_demo,
        )
    elif arguments.what == "dataset":
        sent = publish.publish_dataset(
            arguments.folders,
            arguments.repo,
            how,
            config=arguments.config,
            default=arguments.default,
            source=arguments.source,
            license=arguments.license,
            scoring=build(ScoreConfig, given(arguments, ScoreConfig)),
        )
    elif arguments.what == "model":
        sent = publish.publish_model(
            arguments.folder,
            arguments.repo,
            how,
            base_model=arguments.base_model,
            dataset=arguments.dataset,
            dataset_config=arguments.dataset_config,
            license=arguments.license,
            scoring=build(ScoreConfig, given(arguments, ScoreConfig)),
        )
    elif arguments.what == "metrics":
        sent = publish.publish_metrics(arguments.owner, how, arguments.names)
    else:
        sent = publish.publish_demo(
            arguments.repo,
            how,
            arguments.models,
            arguments.study,
            arguments.parsers,
            arguments.observer_model,
        )
    print(*sent, sep="\n")
