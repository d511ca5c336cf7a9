"""Batches of like lengths hold every line once, within their limits."""

import numpy as np
import pytest

from recovery_hf.core.batching import like_lengths


@pytest.mark.parametrize("seed", range(5))
def test_every_line_is_in_one_batch_with_little_padding(seed):
    lengths = np.random.default_rng(seed).geometric(0.05, 300).tolist()
    sizes = dict(enumerate([0, *lengths, 500]))
    batches = list(like_lengths(sizes, padded_size=200, rows=16))
    assert sorted(key for batch in batches for key in batch) == list(sizes)
    assert len(batches) < len(sizes) / 4
    for batch in batches:
        padded = len(batch) * max(sizes[key] for key in batch)
        assert len(batch) == 1 or (len(batch) <= 16 and padded <= 200)
        assert sum(sizes[key] for key in batch) >= 0.7 * padded


def test_no_lines_give_no_batch():
    assert not list(like_lengths({}))
