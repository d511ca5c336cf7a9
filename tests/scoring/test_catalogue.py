import pandas as pd

from recovery_hf.scoring.catalogue import CATALOGUE
from recovery_hf.scoring.modules import metric_names


def test_the_catalogue_has_every_module_and_every_score_of_a_study(tiny_study):
    assert {metric.module for metric in CATALOGUE.values()} == {*metric_names(), None}
    assert set(pd.read_csv(tiny_study / "results.csv").metric) <= set(CATALOGUE)
    for metric in CATALOGUE.values():
        assert metric.definition.endswith(".") and ". " not in metric.definition
        assert metric.measures in ("recovery", "output", "damage", "information")
        assert metric.better in ("higher", "lower", None)
