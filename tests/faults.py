"""Runs a command in a process of its own, which meets a fault just as it is about to store a chosen file."""

import errno
import multiprocessing
import os
import signal
import sys
from pathlib import Path

from recovery_hf.cli import main

FAULTS = {"kill": -signal.SIGKILL, "interrupt": 130, "full disk": 2}


def forked(function, *arguments):
    """The running process. A fork has this one's imports, over which a new interpreter takes seconds."""
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    return process


def start(arguments, pattern=None, fault=None):
    """The running process of `recovery-hf ARGUMENTS`."""
    return forked(_run, arguments, pattern, fault)


def run_until(pattern, fault, arguments):
    """The exit status of `recovery-hf ARGUMENTS`, which should be `FAULTS[fault]`."""
    process = start(arguments, pattern, fault)
    process.join()
    return process.exitcode


def _run(arguments, pattern, fault):
    replace = Path.replace

    def faulty(scratch, target):
        if pattern and target.match(pattern):
            if fault == "full disk":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            signal.raise_signal(signal.SIGKILL if fault == "kill" else signal.SIGINT)
        return replace(scratch, target)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    Path.replace = faulty
    sys.exit(main(arguments))
