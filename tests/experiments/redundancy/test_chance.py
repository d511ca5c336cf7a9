from math import isnan

import pandas as pd
import pytest

from recovery_hf.experiments.redundancy.measures import plain_accuracy
from recovery_hf.experiments.redundancy.results import classifier_fault, consistency_of
from recovery_hf.runs.stage import Stored


@pytest.mark.parametrize(
    ("labels", "answers", "said"),
    [
        ("ab" * 10, "ba" * 10, "classifier-labels"),
        ("abc" * 10, "cba" * 10, "classifier-labels"),
        ("abc" * 5, "bbaccabcaccabab", "classifier-labels"),
        ("ab" * 10, "aabb" * 5, "near chance"),
        ("a" * 19 + "b", "b" * 20, "near chance"),
        ("ab" * 10, "ab" * 10, None),
    ],
)
def test_a_reversed_map_is_told_from_guessing_and_neither_gets_a_consistency(labels, answers, said):
    table = pd.DataFrame(
        {"label": list(labels), "prediction": list(answers), "scramblings": 6, "consistent": 3}
    )
    facts = plain_accuracy(list(labels), int((table.label == table.prediction).sum()))
    stage = Stored(table, facts, {"outputs": sorted(set(labels))})
    if said:
        assert said in classifier_fault("mine", stage) and isnan(consistency_of(stage)[0])
    else:
        assert classifier_fault("mine", stage) == "" and consistency_of(stage)[0] == 0.5
