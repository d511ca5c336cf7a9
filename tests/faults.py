"""Runs a command in a process of its own, which meets a fault just as it is about to store a chosen file."""

import errno
import multiprocessing
import os
import signal
import sys
from multiprocessing import forkserver
from pathlib import Path
from unittest.mock import patch

from tiny import undrawn_figures

FAULTS = {"kill": -signal.SIGKILL, "interrupt": 130, "full disk": 2}

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["preloaded"])
# The server outlives the test that starts it, and so takes none of that test's variables.
_search_path = [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]
_SERVER_ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, _search_path))}


def start(arguments, pattern=None, fault=None):
    """The running process of `recovery-hf ARGUMENTS`. It draws no figure."""
    with patch.dict(os.environ, _SERVER_ENVIRONMENT, clear=True):
        forkserver.ensure_running()
    process = _processes.Process(target=_run, args=(pattern, fault, arguments, dict(os.environ)))
    process.start()
    return process


def run_until(pattern, fault, arguments):
    """The exit status of `recovery-hf ARGUMENTS`, which should be `FAULTS[fault]`."""
    process = start(arguments, pattern, fault)
    process.join()
    return process.exitcode


def _run(pattern, fault, arguments, environment):
    from recovery_hf.cli import main

    replace = Path.replace

    def faulty(scratch, target):
        if pattern and target.match(pattern):
            if fault == "full disk":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            signal.raise_signal(signal.SIGKILL if fault == "kill" else signal.SIGINT)
        return replace(scratch, target)

    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    Path.replace = faulty
    with undrawn_figures():
        sys.exit(main(arguments))
