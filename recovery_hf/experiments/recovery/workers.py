"""Processes that do a study's runs side by side, with one thread each."""

import io
import logging
import multiprocessing
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, redirect_stderr
from typing import Any, TextIO

import torch
from tqdm import tqdm

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.loading import best_device
from recovery_hf.experiments.recovery.grid import Run
from recovery_hf.pairs.stream import start_worker

# A model with no more than this, in layers × width², gains little from a second thread.
_SMALL = 6 * 256**2
# Each may hold a parser and a language model, of about a gigabyte together.
_MOST_BY_DEFAULT = 8


def default_jobs(runs: Sequence[Run]) -> int:
    """One to a core for small models on a CPU. Otherwise 1, and the run has all the threads."""
    recipes = [run.cell.pretraining for run in runs]
    are_small = all(recipe and recipe.layers * recipe.width**2 <= _SMALL for recipe in recipes)
    # torch's count follows OMP_NUM_THREADS, so shards that were given one core each keep to it.
    cores = torch.get_num_threads()
    if cores == 1 or len(runs) == 1 or not are_small or not _can_fork():
        return 1
    # Three runs end sooner if they share two cores than if the third waits. The references take one more.
    return min(len(runs) + 1 if len(runs) < 2 * cores else cores, _MOST_BY_DEFAULT)


@contextmanager
def workers(count: int) -> Iterator[ProcessPoolExecutor]:
    """If the block is interrupted they are killed, which a study can resume from."""
    # A fork has its parent's imports and parsers at once, where a new process takes seconds over them.
    context = multiprocessing.get_context("fork" if _can_fork() else "spawn")
    level, others = logging.getLogger("recovery_hf").getEffectiveLevel(), multiprocessing.active_children()
    with ProcessPoolExecutor(count, context, _start, (level,)) as pool:
        try:
            yield pool
        except BrokenProcessPool:
            raise RecoveryError(
                "A worker process died, perhaps for lack of memory. Go on with fewer --jobs. In a script, "
                'several jobs need an `if __name__ == "__main__":` guard.'
            ) from None
        except BaseException:
            for worker in set(multiprocessing.active_children()) - set(others):
                worker.kill()
            raise


def labelled(label: str, work: Callable[[], Any]) -> Any:
    """Do `work` in a worker, with `label` before each line that it prints."""
    with redirect_stderr(_Labelled(label, sys.stderr)):
        return work()


def _can_fork() -> bool:
    """Neither a GPU's driver nor macOS's libraries survive a fork."""
    return sys.platform == "linux" and best_device().type == "cpu"


def _start(level: int) -> None:
    start_worker()
    torch.set_num_threads(1)
    # tqdm's own lock is shared with the parent, and a killed worker would never give it back.
    tqdm.set_lock(threading.RLock())
    notices = logging.getLogger("recovery_hf")
    handler = _Notices()
    handler.filters = [rule for inherited in notices.handlers for rule in inherited.filters]
    notices.handlers, notices.propagate = [handler], False
    notices.setLevel(level)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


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
