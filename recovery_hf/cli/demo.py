"""`recovery-hf demo`"""

import argparse
import logging
from threading import Event

from recovery_hf.core.errors import RecoveryError

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    sources = "A study's folder; recovery models; a reordering model. A model is a folder or a Hub id."
    add("sources", nargs="*", metavar="DIR or MODEL", help=f"{sources} With none, Perturb and Score work.")
    add("--port", type=int, help="Default: the first free one from 7860.")
    add_parser_flag(parser)
    add("--prior", help="p(s) for the PMI: a T5 or a causal LM. Default: the reordering model's base.")


def add_parser_flag(parser: argparse.ArgumentParser) -> None:
    summary = (
        "A spaCy pipeline, for text in its natural language. Repeat it for several. "
        "English and the models' natural languages otherwise get their small ones."
    )
    parser.add_argument(
        "--parser", dest="parsers", metavar="PARSER", action="append", default=[], help=summary
    )


def run(arguments: argparse.Namespace) -> None:
    if arguments.port is not None and not 0 < arguments.port < 2**16:
        raise RecoveryError(f"--port must be from 1 to 65535, not {arguments.port}.")
    from recovery_hf.demo.config import demo_config

    config = demo_config(arguments.sources, arguments.parsers, arguments.prior)
    from recovery_hf.demo.app import build_app, serve

    # Its notes would come with every request, and name flags of `score`.
    logging.getLogger("recovery_hf.scoring").setLevel(logging.WARNING)
    app = build_app(config)
    print(serve(app, arguments.port), flush=True)
    log.info("The demo is running. Ctrl-C stops it.")
    try:
        Event().wait()
    except KeyboardInterrupt:
        app.close(verbose=False)
