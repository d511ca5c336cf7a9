import pandas as pd

from recovery_hf import Prediction, ScoreConfig, load_metric, perturb_lines
from recovery_hf.scoring import config, modules
from recovery_hf.scoring.catalogue import CATALOGUE, Metric
from recovery_hf.scoring.comparison import compare
from recovery_hf.scoring.modules import metric_names

SCRIPT = """
from .intervals import Measures
from .line_metric import LineMetric


class SameStart(LineMetric):
    def _measure(self, predictions, references, *, words=1):
        lines = zip(predictions, references)
        return Measures({"same_start": [float(a.split()[:words] == b.split()[:words]) for a, b in lines]})
"""


def test_the_catalogue_has_every_module_and_every_score_of_a_study(tiny_study):
    assert {metric.module for metric in CATALOGUE.values()} == {*metric_names(), None}
    assert set(pd.read_csv(tiny_study / "results.csv").metric) <= set(CATALOGUE)
    for metric in CATALOGUE.values():
        assert metric.definition.endswith(".") and ". " not in metric.definition
        assert metric.measures in ("recovery", "output", "damage", "information")
        assert metric.better in ("higher", "lower", None)


def test_a_new_metric_takes_its_folder_and_one_entry(tmp_path, monkeypatch):
    (tmp_path / "same_start").mkdir()
    (tmp_path / "same_start/same_start.py").write_text(SCRIPT)
    entry = Metric("same start", "The share with the right first word.", "recovery", "higher", "same_start")
    monkeypatch.setattr(modules, "METRICS", tmp_path)
    monkeypatch.setitem(CATALOGUE, "same_start", entry)
    monkeypatch.setitem(config._MODULE_OF, "same_start", "same_start")  # Made from the catalogue on import.
    pairs = perturb_lines("no-shuffle", ["We rowed home.", "They flew south."])
    lines = [Prediction(pair, "We swam.", "free") for pair in pairs]
    ours, copy = compare(lines, ScoreConfig(("same_start",)))
    assert (ours.scores[0].per_line, copy.tests["same_start"].difference) == ([1, 0], -0.5)
    own_option = load_metric("same_start", words=2).compute(predictions=["a b"], references=["a c"])
    assert own_option["same_start"] == 0
