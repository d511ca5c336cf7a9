"""The one process pool, and the notices that commands and their workers print."""

import io
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, redirect_stderr
from typing import Any, TextIO

from tqdm import tqdm

from recovery_hf.core.errors import RecoveryError


def show_notices(level: int) -> None:
    """Print the package's notices of this level on standard error, around any progress bar."""
    notices = logging.getLogger("recovery_hf")
    notices.handlers = [_Notices()]
    notices.propagate = False
    notices.setLevel(level)


@contextmanager
def process_pool(
    count: int, prepare: Callable[[], None], flag: str, *, fork: bool = False
) -> Iterator[ProcessPoolExecutor]:
    """`count` workers, which each call `prepare` first. They are killed if the block is interrupted.

    `flag` is the option that sets `count`. A fork has its parent's imports at once, but is safe only while
    the parent runs no other threads.
    """
    context = multiprocessing.get_context("fork" if fork else "spawn")
    level = logging.getLogger("recovery_hf").getEffectiveLevel()
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(count, context, _start, (level, prepare)) as pool:
        try:
            yield pool
        except BrokenProcessPool:
            raise RecoveryError(
                f"A worker process died, perhaps for lack of memory. Go on with fewer {flag}. In a script, "
                'several workers need an `if __name__ == "__main__":` guard.'
            ) from None
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            raise


def labelled(label: str, work: Callable[[], Any]) -> Any:
    """Do `work` in a worker, with `label` before each line that it prints."""
    with redirect_stderr(_Labelled(label, sys.stderr)):
        return work()


def _start(level: int, prepare: Callable[[], None]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # tqdm's own lock is shared with the parent, and a killed worker would never give it back.
    tqdm.set_lock(threading.RLock())
    show_notices(level)
    prepare()


def _end_with_parent() -> None:
    """A pool's workers would otherwise wait for ever on a parent that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), file=sys.stderr)


class _Labelled(io.StringIO):
    """Writes whole lines. It is no terminal, so a line now and then takes the place of each progress bar."""

    def __init__(self, label: str, stream: TextIO) -> None:
        super().__init__()
        self._label, self._stream, self._begun = label, stream, ""

    def write(self, text: str) -> int:
        *lines, self._begun = (self._begun + text).split("\n")
        self._stream.write("".join(f"{self._label} {line}\n" for line in lines))
        self._stream.flush()
        return len(text)
