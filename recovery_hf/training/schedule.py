"""Which examples each step holds. Only the seed changes that, so a training resumes exactly."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import ceil
from typing import NamedTuple

import numpy as np

_BATCHES_SORTED_TOGETHER = 50
_FIRST_SHARE = 0.1


class Draw(NamedTuple):
    """One use of an example."""

    example: int
    epoch: int
    step: int


Schedule = Callable[[int], list[Draw]]


def shuffled(size: int, batch_size: int, seed: int) -> Schedule:
    """Epoch after shuffled epoch, cut into steps."""
    order = lru_cache(maxsize=2)(lambda epoch: np.random.default_rng([seed, epoch]).permutation(size))

    def draws(step: int) -> list[Draw]:
        places = (divmod(count, size) for count in range(step * batch_size, (step + 1) * batch_size))
        return [Draw(int(order(epoch)[place]), epoch, step) for epoch, place in places]

    return draws


def short_first(lengths: Sequence[int], batch_size: int, steps: int, seed: int) -> Schedule:
    """Random draws from the shortest examples, and from ever more of them, up to all at the last step."""
    by_length = np.lexsort((np.random.default_rng(seed).random(len(lengths)), np.asarray(lengths)))

    def draws(step: int) -> list[Draw]:
        share = _FIRST_SHARE + (1 - _FIRST_SHARE) * (step + 1) / steps
        pool = by_length[: max(batch_size, ceil(share * len(lengths)))]
        chosen = np.random.default_rng([seed, step]).choice(pool, batch_size, replace=len(pool) < batch_size)
        # Any example may come again at the next step, so each step is an epoch.
        return [Draw(example, step, step) for example in chosen.tolist()]

    return draws


def length_grouped(lengths: Sequence[int], batch_size: int, seed: int) -> Schedule:
    """Steps of examples of about one length. An epoch's last step is filled from its start."""
    steps_per_epoch = ceil(len(lengths) / batch_size)

    @lru_cache(maxsize=1)
    def batches(epoch: int) -> np.ndarray:
        rng = np.random.default_rng([seed, epoch])
        order = np.resize(rng.permutation(len(lengths)), steps_per_epoch * batch_size)
        group = np.arange(len(order)) // (batch_size * _BATCHES_SORTED_TOGETHER)
        return rng.permutation(order[np.lexsort((np.asarray(lengths)[order], group))].reshape(-1, batch_size))

    def draws(step: int) -> list[Draw]:
        epoch, place = divmod(step, steps_per_epoch)
        return [Draw(example, epoch, step) for example in batches(epoch)[place].tolist()]

    return draws
