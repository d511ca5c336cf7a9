"""Lines that come in batches, from several ranks, or in another process."""

import pickle
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from recovery_hf import RecoveryError, load_metric
from recovery_hf.scoring.modules import METRICS, _metric_class

LINES = {
    "predictions": ["dog The barks.", "We sing now.", "It rains"],
    "references": ["The dog barks.", "We sing now.", "It rains."],
    "sources": ["dog The barks.", "now We sing.", "rains It."],
}


def part(columns, rows):
    return {name: values[rows] for name, values in columns.items()}


def test_sources_and_orders_may_be_added_with_their_lines(parser):
    orders = {"order": [np.array([1, 0, 2, 3]), [0, 1, 2, 3], range(3)], **LINES}
    survival = load_metric("arc_survival", parser=parser, convention="exact")
    for metric, columns in (load_metric("recovery_match"), LINES), (survival, orders):
        whole = metric.compute(**columns)
        metric.add_batch(**part(columns, slice(0)))
        metric.add_batch(**part(columns, slice(2)))
        assert metric.compute(**part(columns, slice(2, 3))) == whole
        metric.add_batch(predictions=LINES["predictions"], references=LINES["references"])
        assert metric.compute(sources=LINES["sources"], order=orders["order"]) == whole
    assert whole["direction_kept"] < 1


def test_sources_for_only_some_lines_are_refused():
    metric = load_metric("recovery_match")
    metric.add(prediction="a b", reference="a b", sources="b a")
    with pytest.raises(RecoveryError, match="Only some lines"):
        metric.compute(predictions=["a"], references=["a"])


@pytest.mark.parametrize("empty", [0, 1])
def test_one_rank_may_have_no_lines(tmp_path, empty):
    def rank(number):
        shared = {"num_process": 2, "cache_dir": str(tmp_path), "experiment_id": "two", "timeout": 20}
        metric = load_metric("recovery_match", process_id=number, **shared)
        return metric.compute(**part(LINES, slice(0 if number == empty else 3)))

    with ThreadPoolExecutor(2) as ranks:
        assert list(ranks.map(rank, (0, 1))) == [load_metric("recovery_match").compute(**LINES), None]


def test_a_pickled_metric_loads_its_own_module(monkeypatch):
    metric = load_metric("recovery_match", resamples=7)
    pickled = pickle.dumps(metric)
    # As in a fresh process, where the class cannot be imported by its name.
    monkeypatch.delitem(sys.modules, type(metric).__module__)
    _metric_class.cache_clear()
    loaded = pickle.loads(pickled)
    assert type(loaded) is not type(metric) and loaded.compute(**LINES) == metric.compute(**LINES)


def test_requirements_are_the_packages_own_bounded_ranges():
    ours = tomllib.loads((METRICS.parent / "pyproject.toml").read_text())["project"]["dependencies"]
    lines = {line for file in METRICS.glob("*/requirements.txt") for line in file.read_text().split()}
    assert lines and lines <= set(ours) and all("<" in line for line in lines)
