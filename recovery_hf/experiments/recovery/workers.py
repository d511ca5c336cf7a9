"""Processes that do a study's runs side by side, with one thread each."""

import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager

import torch

from recovery_hf.core.loading import best_device
from recovery_hf.experiments.recovery.grid import Run
from recovery_hf.languages.plugins import load_plugins
from recovery_hf.runs.workers import process_pool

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


def _can_fork() -> bool:
    """Neither a GPU's driver nor macOS's libraries survive a fork."""
    return sys.platform == "linux" and best_device().type == "cpu"


def workers(count: int) -> AbstractContextManager[ProcessPoolExecutor]:
    return process_pool(count, _prepare_worker, "--jobs", fork=_can_fork())


def _prepare_worker() -> None:
    load_plugins()
    torch.set_num_threads(1)
