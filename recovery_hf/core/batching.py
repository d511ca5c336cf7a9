"""Batches of lines of about one length, so that little work goes into padding."""

import math
from collections.abc import Iterator, Mapping

# A batch ends where a line is this much shorter than its longest.
_SHORTEST_SHARE = 0.7


def like_lengths(
    sizes: Mapping[int, int], padded_size: float = math.inf, rows: float = math.inf, free_padding: int = 0
) -> Iterator[list[int]]:
    """The keys of `sizes` in batches, longest first. Only a batch of one line may exceed `padded_size`.

    A line that needs at most `free_padding` tokens of padding is never too short for its batch.
    """
    batch: list[int] = []
    for key in sorted(sizes, key=lambda key: -sizes[key]):
        if batch:
            longest, count = sizes[batch[0]], len(batch) + 1
            too_short = sizes[key] < min(_SHORTEST_SHARE * longest, longest - free_padding)
            if too_short or count * longest > padded_size or count > rows:
                yield batch
                batch = []
        batch.append(key)
    if batch:
        yield batch
