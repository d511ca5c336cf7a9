"""`recovery-hf metrics`"""

import argparse
import logging
from pathlib import Path

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", dest="action", required=True)
    install = "Let evaluate.load find every module by name alone, from any folder."
    actions.add_parser("install", help=install, description=install)
    summary = "Measure the recovery paper's figures, and print ours beside the published values."
    check = actions.add_parser("check", help=summary, description=summary)
    check.add_argument("data", type=Path, help="A folder with 1k_CORPUS.test and pairs/CORPUS_LANGUAGE.json.")
    check.add_argument("--corpus", choices=("bnc_spoken", "gutenberg"), help="Only this corpus.")
    check.add_argument("--no-perplexity", action="store_true", help="Leave out the rows that need GPT-2.")


def run(arguments: argparse.Namespace) -> int:
    if arguments.action == "install":
        from recovery_hf.scoring.modules import install_metrics, metric_names

        log.info("Installed in %s. evaluate.load now finds:", install_metrics())
        print("\n".join(metric_names()))
        return 0

    from tabulate import tabulate

    from recovery_hf.scoring.published import CORPORA, reproduce

    corpora = [arguments.corpus] if arguments.corpus else CORPORA
    figures = reproduce(arguments.data, corpora, perplexity=not arguments.no_perplexity)
    rows = [
        (f.corpus, f.name, f"{f.ours:.4f}", f.expected, f.published, "yes" if f.agrees else "NO")
        for f in figures
    ]
    header = ("corpus", "figure", "ours", "expected", "published", "agrees")
    print(tabulate(rows, header, tablefmt="github", disable_numparse=True))
    return 0 if all(figure.agrees for figure in figures) else 1
