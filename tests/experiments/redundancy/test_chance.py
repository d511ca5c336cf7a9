import pandas as pd
import pytest

from recovery_hf.experiments.redundancy.chance import chance_warning, plain_accuracy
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
def test_a_reversed_map_is_told_from_guessing(labels, answers, said):
    table = pd.DataFrame({"label": list(labels), "prediction": list(answers)})
    facts = plain_accuracy(list(labels), int((table.label == table.prediction).sum()))
    warning = chance_warning("mine", Stored(table, facts, {"outputs": sorted(set(labels))}))
    assert said in warning if said else warning is None
