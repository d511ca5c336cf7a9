"""`recovery-hf demo`"""

import argparse
import logging
from threading import Event

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.lang import ORDERING_MODEL

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    sources = "Optional: a study's folder, recovery models and a reordering model, as folders or Hub ids."
    add("sources", nargs="*", metavar="DIR or MODEL", help=sources)
    add("--port", type=int, help="Default: the first free one from 7860.")
    add_demo_flags(parser)
    add("--prior", help="p(s) for the PMI: a T5 or a causal LM. Default: the reordering model's base.")


def add_demo_flags(parser: argparse.ArgumentParser) -> None:
    """Those that `publish demo` has too."""
    summary = f"The causal LM that orders words, in Recover and Redundancy. Default: {ORDERING_MODEL}."
    parser.add_argument("--observer-model", metavar="MODEL", default=ORDERING_MODEL, help=summary)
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

    config = demo_config(arguments.sources, arguments.parsers, arguments.prior, arguments.observer_model)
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
